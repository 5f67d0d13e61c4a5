#include "ordering/timeline.hpp"

#include "ordering/identity.hpp"

#include <utility>

namespace millpond::detail {

timeline::timeline(stream_ref stream, stream_id id, int default_device)
    : id_{id},
      stream_{locate(stream, default_device)},
      state_{stream.known() != nullptr ? stream_state::of(*stream.known()).watch() : nullptr} {
  if (stream.is_default()) active_driver().check_default_streams();
}

bool timeline::is_raw() const noexcept {
  return has_stream() && !state_ && stream_.handle != stream_ref::legacy().get();
}

bool timeline::has_ended(timeline const& current) const noexcept {
  if (state_) return !state_->has_owners();
  return is_raw() && current.is_raw() && stream_.handle == current.stream_.handle &&
         stream_.handle != stream_ref::per_thread().get() && id_ != current.id_;
}

std::optional<fence> timeline::fence_from_outside(bool may_add_waits, fence spare) const {
  if (!has_stream()) return fence{};
  if (state_) return state_->fence_now(std::move(spare));
  if (is_raw()) return std::nullopt;

  driver& device = active_driver();
  if (device.capture_of(stream_).status != capture_status::none) return std::nullopt;
  if (device.is_idle(stream_)) return fence{};
  if (!may_add_waits) return std::nullopt;
  return fence::after(stream_);
}

bool prior_work::try_fence(bool may_add_waits) {
  if (!end) end = source.fence_from_outside(may_add_waits);
  return end.has_value();
}

}  // namespace millpond::detail
