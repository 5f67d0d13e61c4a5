#pragma once

#include <millpond/core/layer.hpp>

#include <atomic>
#include <cstddef>
#include <optional>

/// The blocks of the C interface that did not come from a known stack. A free looks here first,
/// since a known stack may lie under the one that such a block came from.
namespace millpond::detail {

struct block_origin {
  layer_share stack;
  std::size_t bytes = 0;
  std::size_t alignment = 0;
};

extern std::atomic<std::size_t> listed_block_count;

/// An address is listed twice if a user's resource passes on a block of the C interface. The later
/// entry hides the earlier.
void list_block(void* block, block_origin origin);
[[nodiscard]] std::optional<block_origin> find_listed_block(void* block) noexcept;
[[nodiscard]] std::optional<block_origin> take_listed_block(void* block) noexcept;

}  // namespace millpond::detail
