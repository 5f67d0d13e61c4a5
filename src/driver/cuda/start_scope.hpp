#pragma once

#include <mutex>

namespace millpond::detail::cuda {

/// Around a step that starts the driver or a context. At exit the driver frees what such a step
/// uses, and crashes a thread that is still in it. So an exit first waits a few seconds for this.
class start_scope {
 public:
  start_scope();

 private:
  std::scoped_lock<std::recursive_timed_mutex> lock_;
};

}  // namespace millpond::detail::cuda
