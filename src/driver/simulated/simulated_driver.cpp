#include "driver/peer_registry.hpp"
#include "driver/simulated/machine.hpp"

#include <millpond/core/units.hpp>

namespace millpond::detail::simulated {
namespace {

thread_local int thread_device = 0;

class simulated_driver final : public driver {
 public:
  explicit simulated_driver(options const& chosen)
      : count_{chosen.count}, unlocked_{start_machine(chosen)} {}

  int device_count() noexcept override { return count_; }
  int current_device() override { return count_ == 1 ? 0 : thread_device; }

  void set_current_device(int device) override {
    session const call{"set_current_device", device};
    thread_device = device;
  }

  void bind_context() override {}  // it has no contexts

  void wait_for_device(int device) override {
    session const call{"wait_for_device", device};
    call->finish(call->streams.work_of(device));
  }

  device_properties const& properties(int device) override {
    unlocked_.check_device(device);
    return unlocked_.properties[device];
  }

  std::size_t free_memory(int device) override {
    session const call{"free_memory", device};
    std::size_t const available = call->pages.available(device);
    return available - std::min(available, call->traits[device].page_cache);
  }

  bool is_started(int /*device*/) override { return true; }  // it has no contexts

  context_generation generation_of(int device) noexcept override {
    return unlocked_.generations[device];
  }

  bool may_be_capturing(cudaStream_t stream) noexcept override {
    if (!stream_ref{stream}.is_default()) return id_unless_capturing(stream) == 0;
    note_stream_use("may_be_capturing", stream);
    simulated_stream const* const state = stream == stream_ref::legacy().get()
                                              ? &unlocked_.streams.legacy(current_device())
                                              : per_thread_stream(current_device());
    return state != nullptr && state->captures.load(std::memory_order_relaxed) != 0;
  }

  // A dead handle gives zero too, and so is caught by the `capture_of` that follows.
  stream_id id_unless_capturing(cudaStream_t stream) noexcept override {
    note_stream_use("id_unless_capturing", stream);
    auto const& state = *reinterpret_cast<simulated_stream const*>(stream);
    return state.captures.load(std::memory_order_relaxed) != 0
               ? 0
               : state.id.load(std::memory_order_relaxed);
  }

  cudaStream_t create_stream(int device, bool blocking, int /*priority*/) override {
    session const call{"create_stream", device};
    return call->create_stream(device, blocking);
  }

  void destroy_stream(device_stream stream) override {
    session const call{"destroy_stream", stream.device, call_kind::releases};
    if (call_observer* const watching = observer) watching->stream_destroyed(stream.handle);
    call->destroy_stream(stream.handle);
  }

  int device_of(cudaStream_t stream) override {
    session const call{"device_of", {0, stream}};
    simulated_stream const& state = call->stream(stream);
    return state.capture && state.capture->invalidated ? current_device() : state.device;
  }

  void check_default_streams() override {}  // it has no other contexts

  bool is_idle(device_stream stream) override {
    session const call{"is_idle", stream};
    return call->queue.finished().covers(call->streams.work_of(call->stream(stream)));
  }

  void synchronize(device_stream stream) override {
    session const call{"synchronize", stream};
    call->finish(call->streams.work_of(call->stream(stream)));
  }

  bool is_blocking(cudaStream_t stream) override {
    session const call{"is_blocking", {0, stream}};
    return call->stream(stream).blocking;
  }

  event_handle create_event(int device) override {
    session const call{"create_event", device};
    simulated_event& event = call->events.take();
    event.live = true;
    event.device = device;
    return reinterpret_cast<event_handle>(&event);
  }

  void destroy_event(int device, event_handle event) override {
    session const call{"destroy_event", device, call_kind::releases};
    simulated_event& dead = call->event(event);
    dead = {};
    call->events.give_back(dead);
  }

  void record(event_handle event, device_stream stream) override {
    session const call{"record", stream};
    call->streams.record(call->event(event), call->stream(stream));
  }

  bool has_passed(int device, event_handle event) override {
    session const call{"has_passed", device};
    return call->queue.finished().covers(stream_set::work_of(call->event(event)));
  }

  void wait_on_host(int device, event_handle event) override {
    session const call{"wait_on_host", device};
    call->finish(stream_set::work_of(call->event(event)));
  }

  void wait_on_stream(device_stream stream, event_handle event) override {
    session const call{"wait_on_stream", stream};
    call->streams.wait(call->stream(stream), call->event(event));
  }

  capture_info capture_of(device_stream stream) override {
    session const call{"capture_of", stream};
    return stream_set::capture_of(call->stream(stream));
  }

  void on_graph_release(device_stream stream, void (*released)(void*), void* context) override {
    session const call{"on_graph_release", stream};
    stream_set::graph_of(call->stream(stream)).on_release({released, context});
  }

  void* allocate(int device, std::size_t bytes) override {
    session const call{"allocate", device, call_kind::acquires};
    if (call.is_refused()) return nullptr;
    return call->blocks.allocate(device, memory_kind::device, bytes, call->open_to[device]);
  }

  void free(int device, void* block) override {
    session const call{"free", device, call_kind::releases};
    call->free_block(block, memory_kind::device);
  }

  std::optional<address> reserve_addresses(int device, std::size_t bytes,
                                           std::size_t alignment) override {
    session const call{"reserve_addresses", device, call_kind::acquires};
    return call.is_refused() ? std::nullopt : call->addresses.reserve(bytes, alignment);
  }

  void free_addresses(int device, address begin, std::size_t bytes) override {
    session const call{"free_addresses", device, call_kind::releases};
    call->addresses.free(begin, bytes);
  }

  std::optional<page_handle> create_page(int device, std::size_t bytes) override {
    session const call{"create_page", device, call_kind::acquires};
    if (bytes == 0 || !is_aligned(bytes, page_granularity)) {
      call->faults.raise(error::invalid_value, "a page's size is no multiple of the granularity");
    }
    if (call.is_refused()) return std::nullopt;
    device_traits const& traits = call->traits[device];
    auto const works = [&](unsigned flags) {
      return call->pages.available(device) >= page_granularity &&
             (flags & (traits.refused_at_creation | traits.refused_at_access)) == 0;
    };
    unsigned const flags =
        call->chosen_flags[device].choose(call->properties[device].offered_page_flags, works);
    if ((flags & traits.refused_at_creation) != 0) fail(error::unknown, "a flag was refused");
    auto const page = call->pages.create(device, bytes);
    if (!page) return std::nullopt;
    call->pages.find(*page)->flags = flags;
    ++call->live.pages;
    return page;
  }

  void release_page(int device, page_handle page) override {
    session const call{"release_page", device, call_kind::releases};
    physical_memory::page* const found = call->pages.find(page);
    if (found == nullptr || !std::exchange(found->has_handle, false)) {
      call->faults.raise(error::invalid_value, "a page was released twice, or never made");
    }
    std::size_t const bytes = found->bytes;
    call->pages.release(page);
    call->forget_if_gone(page, bytes);
    --call->live.pages;
  }

  void map(int device, address at, std::size_t bytes, page_handle page) override {
    peer_registry::instance().add_mapping(device, at, bytes, [&] {
      session const call{"map", device, call_kind::acquires};
      if (call.is_refused()) throw_no_room_to_map(bytes);
      call->addresses.map(at, bytes, page);
      ++call->live.mappings;
    });
  }

  void grant_access(int device, address begin, std::size_t bytes) override {
    {
      session const call{"grant_access", device, call_kind::acquires};
      if (call.is_refused()) throw_no_room_to_map(bytes);
      call->addresses.visit(begin, bytes, [&](region& part, address /*from*/, address /*to*/) {
        physical_memory::page const* const page = call->pages.find(part.physical);
        if (page != nullptr && (page->flags & call->traits[device].refused_at_access) != 0) {
          fail(error::unknown, "a flag was refused");
        }
      });
      call->addresses.grant_access(begin, bytes, device);
    }
    peer_registry::instance().open_mappings(device, begin, bytes);
  }

  void unmap(int device, address at, std::size_t bytes) override {
    peer_registry::instance().remove_mapping(at, [&] {
      session const call{"unmap", device, call_kind::releases};
      call->forget_if_gone(call->addresses.unmap(at, bytes), bytes);
      --call->live.mappings;
    });
  }

 private:
  int count_;
  machine& unlocked_;  // for what never changes, and for atomics
};

}  // namespace

driver& start(options const& chosen) {
  static auto* const instance = new simulated_driver{chosen};
  return *instance;
}

}  // namespace millpond::detail::simulated
