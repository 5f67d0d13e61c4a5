#include "driver/resets.hpp"

namespace millpond::detail {
namespace {

constinit std::atomic<void (*)() noexcept> loss_listener{nullptr};

}  // namespace

constinit std::array<std::atomic<era>, max_devices> noticed_eras{};

void note_reset(int device, era ended) noexcept {
  // First, so that whoever sees the new era also sees what the listener did.
  announce_device_loss();
  noticed_eras[device].compare_exchange_strong(ended, ended + 1);
}

void on_device_loss(void (*listener)() noexcept) noexcept { loss_listener = listener; }

void announce_device_loss() noexcept {
  if (auto* const listener = loss_listener.load()) listener();
}

}  // namespace millpond::detail
