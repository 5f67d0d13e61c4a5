#pragma once

#include <stdexcept>
#include <string>

namespace millpond::detail {

/// How every validator fails, in any build type.
inline void require(bool holds, char const* invariant) {
  if (!holds) throw std::logic_error{std::string{"broken invariant: "} + invariant};
}

}  // namespace millpond::detail
