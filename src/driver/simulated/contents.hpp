#pragma once

#include "driver/simulated/address_space.hpp"
#include "driver/simulated/range_map.hpp"

#include <cstddef>

namespace millpond::detail::simulated {

/// What work does to bytes. The addresses were checked when it was queued.
class contents {
 public:
  explicit contents(address_space& addresses) : addresses_{addresses} {}

  void copy(address to, address from, std::size_t bytes);
  void fill(address to, std::byte value, std::size_t bytes);
  /// A fill that costs no time or memory by the byte: where only a device can look, it is kept as
  /// a note until a copy reads it.
  void paint(address to, std::byte value, std::size_t bytes);
  [[nodiscard]] bool all_equal(address begin, std::byte value, std::size_t bytes);

  /// Makes the bytes of a region real from now on, for another process to see.
  void expose(region& shared);
  void forget(byte_range physical) { paint_.erase(physical); }

 private:
  void apply_paint(address from, std::size_t bytes);
  /// Copies without touching memory, if all of the source is paint.
  [[nodiscard]] bool copy_paint(address to, address from, std::size_t bytes);
  void strip_paint(address begin, std::size_t bytes);

  address_space& addresses_;
  range_map<std::byte> paint_;
};

}  // namespace millpond::detail::simulated
