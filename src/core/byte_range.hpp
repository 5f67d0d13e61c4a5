#pragma once

#include "core/address.hpp"

#include <cstddef>

namespace millpond::detail {

/// The bytes from `begin` up to, but not including, `end`.
struct byte_range {
  [[nodiscard]] std::size_t size() const noexcept { return end - begin; }

  address begin;
  address end;
};

}  // namespace millpond::detail
