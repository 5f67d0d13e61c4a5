#pragma once

#include "core/non_copyable.hpp"

#include <functional>

namespace millpond::detail {

/// While it lasts, each `stream_ref::synchronize` ends by calling its function, which must not
/// throw, synchronise a stream, or make or destroy a hook.
class synchronize_hook : non_copyable {
 public:
  explicit synchronize_hook(std::function<void()> function);
  ~synchronize_hook();

  static void call_all() noexcept;

 private:
  std::function<void()> function_;
};

}  // namespace millpond::detail
