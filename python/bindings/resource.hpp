#pragma once

#include "bindings/gil.hpp"

#include <millpond/core/resource_ref.hpp>

#include <utility>

namespace millpond::python {

/// `millpond.Resource`: a share of a stack of any access. It is destroyed with the GIL held.
class held_resource {
 public:
  explicit held_resource(detail::layer_share share) noexcept : share_{std::move(share)} {}
  held_resource(held_resource&&) noexcept = default;
  ~held_resource() {
    if (share_) drop_without_gil(share_);
  }

  [[nodiscard]] detail::layer_share const& share() const noexcept { return share_; }
  /// For the calls that do not depend on who can reach the memory.
  [[nodiscard]] resource_ref calls() const noexcept { return resource_ref{*share_}; }
  /// Throws `std::invalid_argument` unless the device can reach the memory.
  [[nodiscard]] resource_ref for_device() const;

 private:
  detail::layer_share share_;
};

}  // namespace millpond::python
