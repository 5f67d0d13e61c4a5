#include "ordering/stream_state.hpp"

#include "core/forks.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <utility>

namespace millpond::detail {

stream_state& stream_state::make(stream_id id, device_stream stream, bool destroys) {
  std::shared_ptr<stream_state> const state{new stream_state{id, stream, destroys}};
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
  // Without this fence, what the stream left unfenced needs a wait for the device.
  if (self.use_count() > 1 && !keeps_frees) final_fence_ = record();
  is_gone_ = true;
  lock.unlock();
  if (destroys_) {
    attempt({.report = "destroying a stream"}, [&] {
      if (!made_.is_over()) active_driver().destroy_stream({device, handle});
    });
  }
}

std::optional<fence> stream_state::try_fence() noexcept {
  std::scoped_lock const lock{mutex_};
  return is_gone_ ? final_fence_ : record();
}

std::optional<fence> stream_state::final_fence() noexcept {
  std::scoped_lock const lock{mutex_};
  return final_fence_;
}

std::optional<fence> stream_state::record() const noexcept {
  std::optional<fence> result;
  attempt([&] {
    device_stream const stream{device, handle};
    driver& cuda = active_driver();
    if (made_.is_over() || cuda.capture_of(stream).status != capture_status::none) return;
    std::optional<fence> recorded = fence::try_after(stream);
    // Another thread may begin a capture at any moment, and an event caught in one must not be
    // used.
    if (cuda.capture_of(stream).status == capture_status::none) result = std::move(recorded);
  });
  return result;
}

}  // namespace millpond::detail
