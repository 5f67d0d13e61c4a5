#pragma once

#include "core/address.hpp"

#include <millpond/core/layer.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace millpond::detail {

/// Lays blocks one after another through a list of chunks. Space comes back from the top only.
class bump_stack {
 public:
  struct chunk {
    address begin;
    std::size_t bytes;
    std::size_t alignment;
  };
  enum class block_state : std::uint8_t { live, held, free };
  struct block {
    address begin;
    std::size_t bytes;
    std::uint32_t chunk_index;
    block_state state;
  };

  /// Zero if no chunk has room.
  [[nodiscard]] address push(std::size_t bytes, std::size_t alignment);
  /// The block that starts there, in any state, or null.
  [[nodiscard]] block* find(address begin) noexcept;
  [[nodiscard]] bool contains(address at) const noexcept;

  /// A held block is no longer live, but keeps its space.
  void set_state(block& changed, block_state state) noexcept {
    if (changed.state == block_state::live) usage_.live -= changed.bytes;
    changed.state = state;
  }
  /// Takes back the space of the free blocks at the top.
  void rewind() noexcept {
    while (!blocks_.empty() && blocks_.back().state == block_state::free) blocks_.pop_back();
  }

  void add(chunk added);
  /// Removes the chunks above the top block; or all, which leaves the stack of no further use.
  [[nodiscard]] std::vector<chunk> take_chunks(bool all = false);
  [[nodiscard]] memory_usage usage() const noexcept;

 private:
  std::vector<chunk> chunks_;
  std::vector<block> blocks_;  // by chunk, then by address
  memory_usage usage_;
};

}  // namespace millpond::detail
