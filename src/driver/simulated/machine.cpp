#include "driver/simulated/machine.hpp"

#include "core/forks.hpp"
#include "driver/resets.hpp"

#include <millpond/core/report.hpp>

#include <absl/strings/str_format.h>
#include <pthread.h>

#include <array>
#include <stdexcept>

namespace millpond::detail::simulated {
namespace {

std::atomic<machine*> started{nullptr};

machine& started_machine() {
  // A child would share its parent's pages, and give them away under it.
  if (is_forked_child.load(std::memory_order_relaxed)) refuse_forked_child();
  if (started.load(std::memory_order_acquire) == nullptr) {
    static_cast<void>(active_driver());
    if (started == nullptr) throw std::logic_error{"the simulated device is not in use"};
  }
  return *started.load(std::memory_order_acquire);
}

thread_local constinit bool holds_machine = false;

thread_local std::array<simulated_stream*, max_devices> per_thread_streams{};

void destroy_per_thread_streams(void* /*unused*/) {
  if (is_forked_child) return;
  session const device;
  for (simulated_stream*& stream : per_thread_streams) {
    if (stream != nullptr) device->streams.destroy(*std::exchange(stream, nullptr));
  }
}

// A key's destructor runs after those of thread-local objects, which may still use the stream.
void destroy_per_thread_streams_at_exit() {
  static pthread_key_t const key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, &destroy_per_thread_streams);
    return made;
  }();
  pthread_setspecific(key, &per_thread_streams);
}

}  // namespace

constinit std::atomic<call_observer*> observer{nullptr};

machine::machine(options const& chosen)
    : properties(static_cast<std::size_t>(chosen.count),
                 {"simulated device", chosen.memory, page_granularity}),
      pages{chosen.count, chosen.memory},
      streams{chosen.count, runner, queue} {
  for (int device = 0; device < chosen.count; ++device) open_to.push_back(device_set::of(device));
}

simulated_stream& machine::stream(device_stream named) {
  check_device(named.device);
  if (named.handle == stream_ref::legacy().get()) return streams.legacy(named.device);
  if (named.handle != stream_ref::per_thread().get()) return stream(named.handle);
  simulated_stream*& own = per_thread_streams[named.device];
  if (own == nullptr) {
    own = &streams.create(named.device, true);
    own->is_per_thread = true;
    destroy_per_thread_streams_at_exit();
  }
  return *own;
}

simulated_stream& machine::stream(cudaStream_t handle) {
  auto* const found = reinterpret_cast<simulated_stream*>(handle);
  if (stream_ref{handle}.is_default() || found->id == 0) {
    faults.raise(error::invalid_handle, absl::StrFormat("stream %p is not a live one", handle));
  }
  return *found;
}

simulated_event& machine::event(event_handle handle) {
  auto* const found = reinterpret_cast<simulated_event*>(handle);
  if (found == nullptr || !found->live) {
    faults.raise(error::invalid_handle, absl::StrFormat("event %p is not a live one", handle));
  }
  return *found;
}

cudaStream_t machine::create_stream(int device, bool blocking) {
  auto* const handle = reinterpret_cast<cudaStream_t>(&streams.create(device, blocking));
  ++live.streams;
  return handle;
}

void machine::destroy_stream(cudaStream_t handle) {
  streams.destroy(stream(handle));
  --live.streams;
}

void machine::finish(clock const& pending) {
  streams.finish(pending);
  pools.reclaim();
}

void machine::reset(int device) {
  live.streams -= streams.reset(device);
  pools.reclaim();
  std::vector<std::pair<address, memory_kind>> doomed;
  addresses.visit_all([&](region& each) {
    bool const outlasts = each.kind == memory_kind::mapped || each.kind == memory_kind::pooled ||
                          pools.has_live(pointer_to(each.begin));
    if (each.device != device || outlasts) return;
    each.uses = {};  // the work of other devices is not waited for
    doomed.emplace_back(each.begin, each.kind);
  });
  for (auto const& [begin, kind] : doomed) free_block(pointer_to(begin), kind);
  open_to[device] = device_set::of(device);
  ++generations[device];
  suspect_reset();
}

void machine::fail_for_good(int device, error code) {
  lasting_errors[device] = code;
  streams.fail_quick_queries(device);
}

void machine::free_block(void* block, memory_kind kind) {
  byte_range const physical =
      kind == memory_kind::registered ? unregister(block) : blocks.free(block, kind);
  runner.forget(physical);
  bytes.forget(physical);
}

byte_range machine::unregister(void* begin) {
  region const* const found = addresses.find(address_of(begin));
  if (found == nullptr || found->begin != address_of(begin) ||
      found->kind != memory_kind::registered) {
    faults.raise(error::invalid_value, absl::StrFormat("no registered memory starts at %p", begin));
  }
  byte_range const physical = found->physical_range(found->begin, found->end());
  addresses.remove(*found);
  pages.release(physical.begin);
  --live.pages;
  return physical;
}

void machine::forget_if_gone(page_handle page, std::size_t size) {
  if (pages.find(page) != nullptr) return;
  runner.forget({page, page + size});
  bytes.forget({page, page + size});
}

void machine::check_device(int device) const {
  check_device_number(device, static_cast<int>(properties.size()));
}

machine& start_machine(options const& chosen) {
  started = new machine{chosen};
  return *started;
}

simulated_stream* per_thread_stream(int device) noexcept { return per_thread_streams[device]; }

bool is_within_device() noexcept { return holds_machine; }

session::session() : machine_{started_machine()}, lock_{machine_.mutex} { holds_machine = true; }

session::session(std::string_view call, int device, call_kind kind) : session{} {
  machine_.check_device(device);
  if (std::optional<error> const lasting = machine_.lasting_errors[device]) {
    fail(*lasting, lasting == error::deinitialized ? "the driver has shut down"
                                                   : "an illegal memory access was encountered");
  }
  if (call_observer* const watching = observer) refused_ = !watching->admit(call, kind);
}

session::~session() {
  std::vector<release_callback> const due = machine_.streams.take_released();
  std::vector<std::string> const faults = machine_.faults.take_unless_kept();
  holds_machine = false;
  lock_.unlock();
  for (std::string const& fault : faults) send_report({report_kind::corruption, fault});
  for (release_callback const& callback : due) callback.function(callback.context);
}

}  // namespace millpond::detail::simulated
