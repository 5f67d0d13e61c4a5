#include "command/study/setup.hpp"

#include "config/description.hpp"

#include <millpond/driver/device.hpp>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <cstdlib>

namespace millpond::command {
namespace {

std::string value_of(char const* variable) {
  char const* const value = std::getenv(variable);
  return std::string{absl::StripAsciiWhitespace(value != nullptr ? value : "")};
}

/// Of the current device, on which the default upstream depends.
std::string stack_in_force() {
  std::string stack{detail::description_for_device(value_of("MILLPOND_RESOURCE"), current_device(),
                                                   device_count(), "MILLPOND_RESOURCE")};
  detail::stack_plan const plan =
      detail::parse_description(stack, detail::stack_form::whole, "MILLPOND_RESOURCE");
  if (auto const implied = plan.implied_upstream()) stack.append(" | ").append(*implied);
  std::string const adaptors = value_of("MILLPOND_ADAPTORS");
  if (adaptors.empty()) return stack;
  (void)detail::parse_description(adaptors, detail::stack_form::adaptors_only, "MILLPOND_ADAPTORS");
  return absl::StrCat(adaptors, " | ", stack);
}

}  // namespace

setup inspect_setup(device_choice const& choice) {
  setup found{choose(choice), {}, {}};
  for (int id = 0; id < device_count(); ++id) {
    scoped_device const current{id};
    device_memory const memory = available_device_memory();
    found.devices.push_back({id, device_name(), memory.total, memory.free, stack_in_force()});
  }
  for (char const* const name : {"MILLPOND_DEVICE", "MILLPOND_RESOURCE", "MILLPOND_ADAPTORS"}) {
    found.environment.push_back({name, value_of(name)});
  }
  return found;
}

}  // namespace millpond::command
