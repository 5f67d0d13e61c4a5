#include "preload/run/idle_memory.hpp"

#include "preload/run/process.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/attempt.hpp>

#include <array>
#include <atomic>

namespace millpond::run {
namespace {

constinit std::array<std::atomic<bool>, host_place> has_stack{};

}  // namespace

void note_stack_on(int device) noexcept {
  if (!has_stack[device] && this_process().serves) has_stack[device] = true;
}

std::size_t idle_bytes(int device) noexcept {
  memory_usage usage;
  detail::attempt([&] {
    if (!has_stack[device]) return;
    // A stack over the program's own resource may be what is calling the driver now.
    any_resource const stack = per_device_resource(device);
    if (stack.share()->knows_sizes()) usage = stack.usage();
  });
  return usage.idle();
}

bool give_back_idle_memory() noexcept {
  bool has_given = false;
  for (int device = 0; device < host_place; ++device) {
    if (idle_bytes(device) != 0 && detail::attempt([&] { per_device_resource(device).trim(); }))
      has_given = true;
  }
  return has_given;
}

}  // namespace millpond::run
