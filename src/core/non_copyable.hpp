#pragma once

namespace millpond::detail {

/// A base for a class that is neither copied nor moved, such as a scope guard or an interface.
class non_copyable {
 public:
  non_copyable(non_copyable const&) = delete;
  non_copyable& operator=(non_copyable const&) = delete;

 protected:
  non_copyable() = default;
  ~non_copyable() = default;
};

}  // namespace millpond::detail
