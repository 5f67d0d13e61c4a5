#include "ordering/calling_thread.hpp"

#include "core/device_set.hpp"
#include "ordering/identity.hpp"
#include "ordering/stream_state.hpp"

#include <millpond/core/attempt.hpp>

#include <utility>

namespace millpond::detail {
namespace {

constinit std::atomic<int> threads_with_blocking_streams{0};
constinit std::array<std::atomic<bool>, max_devices> was_legacy_stream_blocked{};

/// Trivial, so that the destructors of other thread-local objects can still use it.
struct thread_record {
  stream_id first_stream_id = 0;
  std::array<stream_state*, max_devices> streams{};
  bool has_blocking_stream = false;
  bool has_context = false;
  bool has_ended = false;
};

thread_local constinit thread_record own;

struct thread_end {
  ~thread_end() {
    own.has_ended = true;
    own.first_stream_id = 0;  // to the pools, later calls come from a new stream
    for (stream_state*& stream : own.streams) {
      if (stream != nullptr) std::exchange(stream, nullptr)->remove_owner();
    }
    if (std::exchange(own.has_blocking_stream, false)) --threads_with_blocking_streams;
    void* self = __builtin_thread_pointer();
    slot_of_thread().compare_exchange_strong(self, nullptr);
  }
};

/// False if the thread has ended already.
bool watch_for_thread_end() noexcept {
  if (own.has_ended) return false;
  thread_local thread_end const watcher;
  return true;
}

}  // namespace

constinit decltype(threads_with_context) threads_with_context{};

stream_id per_thread_stream_id(int device) noexcept {
  if (own.first_stream_id == 0) [[unlikely]] {
    own.first_stream_id = fresh_stream_id();
  }
  return own.first_stream_id + static_cast<stream_id>(device);
}

stream_state* per_thread_stream_state(int device) {
  stream_state*& stream = own.streams[device];
  if (stream == nullptr && watch_for_thread_end()) {
    stream = &stream_state::make(per_thread_stream_id(device), {device, stream_ref::per_thread()},
                                 false);
    stream->add_owner();
  }
  return stream;
}

void note_blocking_stream() noexcept {
  if (watch_for_thread_end() && !std::exchange(own.has_blocking_stream, true)) {
    ++threads_with_blocking_streams;
  }
}

bool may_touch(device_stream stream) noexcept {
  if (stream.handle != stream_ref::legacy().get()) return true;
  std::atomic<bool>& was_blocked = was_legacy_stream_blocked[stream.device];
  if (was_blocked || threads_with_blocking_streams > (own.has_blocking_stream ? 1 : 0))
    return false;
  bool is_free = false;
  attempt([&] {
    driver& cuda = active_driver();
    is_free = (cuda.current_device() == stream.device && !cuda.may_be_capturing(stream.handle)) ||
              cuda.capture_of(stream).status == capture_status::none;
    if (!is_free) was_blocked = true;
  });
  return is_free;
}

void bind_context_slowly() {
  if (own.has_context) return;
  active_driver().bind_context();
  own.has_context = true;
  void* vacant = nullptr;
  if (watch_for_thread_end()) {
    slot_of_thread().compare_exchange_strong(vacant, __builtin_thread_pointer());
  }
}

}  // namespace millpond::detail
