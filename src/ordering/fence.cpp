#include "ordering/fence.hpp"

#include "ordering/calling_thread.hpp"

#include <millpond/core/attempt.hpp>

#include <atomic>

namespace millpond::detail {

struct fence::event : non_copyable {
  explicit event(int on_device) : device{on_device}, handle{active_driver().create_event(device)} {}
  ~event() {
    // Pools drop fences under their locks, where no report may be sent.
    attempt([this] { active_driver().destroy_event(device, handle); });
  }

  int device;
  event_handle handle;
  std::atomic<bool> passed{false};
};

fence fence::after(device_stream stream) {
  fence result;
  result.renew(stream);
  return result;
}

std::optional<fence> fence::try_after(device_stream stream, fence old) noexcept {
  if (may_touch(stream) && attempt([&] { old.renew(stream); })) return old;
  return std::nullopt;
}

void fence::renew(device_stream stream) {
  if (event_.use_count() != 1 || event_->device != stream.device) {
    event_ = std::make_shared<event>(stream.device);
  }
  event_->passed.store(false, std::memory_order_relaxed);
  active_driver().record(event_->handle, stream);
}

bool fence::was_seen_to_pass() const noexcept {
  return !event_ || event_->passed.load(std::memory_order_acquire);
}

bool fence::has_passed() const {
  if (was_seen_to_pass()) return true;
  if (!active_driver().has_passed(event_->device, event_->handle)) return false;
  event_->passed.store(true, std::memory_order_release);
  return true;
}

void fence::wait_on_host() const {
  if (was_seen_to_pass()) return;
  active_driver().wait_on_host(event_->device, event_->handle);
  event_->passed.store(true, std::memory_order_release);
}

void fence::wait_on(device_stream stream) const {
  if (!was_seen_to_pass()) active_driver().wait_on_stream(stream, event_->handle);
}

}  // namespace millpond::detail
