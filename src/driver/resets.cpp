#include "driver/resets.hpp"

namespace millpond::detail {
namespace {

constinit std::atomic<void (*)() noexcept> loss_listener{nullptr};

}  // namespace

constinit std::atomic<bool> is_reset_suspected{false};

void suspect_reset() noexcept {
  announce_device_loss();
  is_reset_suspected = true;
}

void on_device_loss(void (*listener)() noexcept) noexcept { loss_listener = listener; }

void announce_device_loss() noexcept {
  if (auto* const listener = loss_listener.load()) listener();
}

}  // namespace millpond::detail
