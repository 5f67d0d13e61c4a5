#include "pools/branches.hpp"

#include <absl/strings/str_cat.h>

#include <stdexcept>

namespace millpond::detail {

int common_device(std::vector<layer*> const& branches) {
  int device = any_device;
  for (layer const* const branch : branches) {
    if (device == any_device) device = branch->device();
    if (branch->device() != any_device && branch->device() != device) {
      throw std::invalid_argument{absl::StrCat("\"", branch->describe(), "\" belongs to device ",
                                               branch->device(),
                                               ", and the rest of the stack to device ", device)};
    }
  }
  return device;
}

memory_access common_access(std::vector<layer*> const& branches) noexcept {
  for (layer const* const branch : branches) {
    if (branch->access() != memory_access::host_device) return branch->access();
  }
  return memory_access::host_device;
}

bool release_idle_memory(layer& stack) {
  memory_usage const before = stack.usage();
  if (before.reserved <= before.live) return false;
  stack.trim();
  return true;
}

}  // namespace millpond::detail
