#include "ordering/stream_state.hpp"

#include "core/forks.hpp"
#include "ordering/known_streams.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <utility>

namespace millpond::detail {

stream_state& stream_state::make(stream_id id, device_stream stream, bool destroys) {
  std::shared_ptr<stream_state> const state{new stream_state{id, stream, destroys}};
  add_known_stream(state);
  state->self_ = state;
  return *state;
}

void stream_state::refuse_if_lost(stream_ref stream) {
  if (is_lost(stream)) {
    throw cuda_error{lost_in_reset_code, "a device reset destroyed the stream: make a new one"};
  }
}

void stream_state::remove_owner() noexcept {
  if (owners_.fetch_sub(1, std::memory_order_acq_rel) != 1 || is_forked_child) return;
  std::shared_ptr<stream_state> const self = std::move(self_);
  std::unique_lock lock{mutex_};
  // Without this fence, what the watchers hold waits for one on the whole device.
  if (self.use_count() > 1) attempt([this] { last_fence_ = ends_idle() ? fence{} : record({}); });
  device_stream const stream{device, std::exchange(handle_, nullptr)};
  lock.unlock();
  if (destroys_) {
    attempt({.report = "destroying a stream"}, [&] {
      if (!made_.is_over()) active_driver().destroy_stream(stream);
    });
  }
}

std::optional<fence> stream_state::fence_now(fence spare) {
  std::scoped_lock const lock{mutex_};
  return handle_ != nullptr ? record(std::move(spare)) : last_fence_;
}

bool stream_state::is_capturing() {
  std::scoped_lock const lock{mutex_};
  return handle_ != nullptr && !made_.is_over() && handle_is_capturing();
}

bool stream_state::handle_is_capturing() const {
  return active_driver().capture_of({device, handle_}).status != capture_status::none;
}

bool stream_state::ends_idle() const {
  // The query would end a capture, which another thread may begin on a stream that lives on.
  return destroys_ && !made_.is_over() && !handle_is_capturing() &&
         active_driver().is_idle({device, handle_});
}

std::optional<fence> stream_state::record(fence spare) const {
  if (made_.is_over()) return fence{};
  // Another thread may begin a capture at any moment, and an event caught in one must not be used.
  if (handle_is_capturing()) return std::nullopt;
  spare.renew({device, handle_});
  if (handle_is_capturing()) return std::nullopt;
  return spare;
}

}  // namespace millpond::detail
