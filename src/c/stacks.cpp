// The calls on whole stacks.

#include "c/known_stacks.hpp"
#include "c/stack_handle.hpp"
#include "c/status.hpp"
#include "core/format.hpp"
#include "core/stack_changes.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

using namespace millpond;
using namespace millpond::detail;

any_resource detail::resource_in(millpond_stack const* stack) {
  return any_resource{stack != nullptr ? stack->share : current_device_share()};
}

millpond_status millpond_configure(char const* stack) {
  return status_of([&] { set_current_device_resource(make_resource(required(stack, "stack"))); });
}

millpond_status millpond_stack_create(millpond_stack** stack, char const* description) {
  return status_of([&] {
    millpond_stack*& made = result_in(stack, "stack");
    memory_access const access = check_description(required(description, "description"));
    made = new millpond_stack{make_stack(description, access, std::nullopt)};
  });
}

millpond_status millpond_stack_current(millpond_stack** stack) {
  return status_of([&] {
    millpond_stack*& made = result_in(stack, "stack");
    made = new millpond_stack{current_device_share()};
  });
}

millpond_status millpond_stack_install(millpond_stack* stack) {
  return status_of([&] {
    layer const& installed = *required(stack, "stack")->share;
    if (!provides(installed.access(), memory_access::device)) {
      throw std::invalid_argument{formatted(
          "only the host can reach the memory of \"%s\", so it cannot be a device's stack",
          installed.describe())};
    }
    set_current_device_resource(resource_in(stack));
  });
}

void millpond_stack_release(millpond_stack* stack) {
  if (stack == nullptr) return;
  announce_stack_change();
  delete stack;
}

millpond_status millpond_usage(millpond_stack const* stack, millpond_memory_usage* usage) {
  return status_of([&] {
    millpond_memory_usage& result = result_in(usage, "usage");
    memory_usage const now = resource_in(stack).usage();
    result = {now.live,   now.reserved, now.peak_live, now.peak_reserved, now.largest_free_block,
              now.asleep, now.saved};
  });
}

millpond_status millpond_trim(millpond_stack const* stack) {
  return status_of([&] {
    any_resource const chosen = resource_in(stack);
    chosen.trim();
    if (stack != nullptr) return;
    for (layer_share const& other : known_stacks_of(current_device())) {
      if (other.get() != chosen.share().get()) other->trim();
    }
  });
}
