#include "core/forks.hpp"

#include <millpond/core/call_watcher.hpp>
#include <millpond/core/errors.hpp>

namespace millpond::detail {

constinit std::atomic<bool> is_forked_child{false};

void refuse_forked_child() {
  constexpr int cuda_not_initialized = 3;
  throw cuda_error{cuda_not_initialized,
                   "CUDA does not work in the child of a fork: fork before the device's first "
                   "use, or start a new program"};
}

layer& usable_here(layer& stack) {
  refuse_if_parents(stack);
  return stack;
}

}  // namespace millpond::detail
