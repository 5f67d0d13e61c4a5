#include "pools/routing.hpp"

#include <absl/strings/str_cat.h>

#include <stdexcept>

namespace millpond::detail {

int common_device(std::vector<layer*> const& targets) {
  int device = any_device;
  for (layer const* const target : targets) {
    if (device == any_device) device = target->device();
    if (target->device() != any_device && target->device() != device) {
      throw std::invalid_argument{absl::StrCat("\"", target->describe(), "\" belongs to device ",
                                               target->device(),
                                               ", and the rest of the stack to device ", device)};
    }
  }
  return device;
}

memory_access common_access(std::vector<layer*> const& targets) noexcept {
  for (layer const* const target : targets) {
    if (target->access() != memory_access::host_device) return target->access();
  }
  return memory_access::host_device;
}

bool release_idle_memory(layer& stack) {
  if (stack.usage().idle() == 0) return false;
  stack.trim();
  return true;
}

}  // namespace millpond::detail
