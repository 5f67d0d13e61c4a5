#pragma once

#include "allocators/streams.hpp"
#include "allocators/tested_allocator.hpp"

#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millpond::bench {

using memory_cap = std::optional<std::size_t>;

/// A kind of allocator to measure.
struct subject {
  std::string name;
  /// Only one that starts empty is given a cap. Its `usage()` then tells the peak reserved.
  std::function<std::unique_ptr<tested_allocator>(memory_cap)> make;
  bool starts_empty = false;
  /// It tells streams apart by their handles, which CUDA reuses while a destroyed one still works.
  bool needs_lasting_streams = false;
  stream_kind streams = stream_kind::raw;
};

/// What a pool that takes all its memory at the start is given: half the device, to 40 GiB.
[[nodiscard]] std::size_t fixed_pool_size();
/// The largest block of a `fixed_size` pool, ours and RMM's.
inline constexpr std::size_t fixed_block_size = 1_MiB;
/// Where a logging adaptor under test writes. Whoever measures one removes the file.
[[nodiscard]] std::string scratch_log_path();

/// A stack of ours, on each of the three kinds of stream. A cap needs the description "pool".
[[nodiscard]] std::vector<subject> ours(std::string const& description);
[[nodiscard]] std::vector<subject> ours(decltype(subject::make) const& make,
                                        bool starts_empty = false);

/// The default pool through `millpond_malloc_async` and `millpond_free_async`, on raw streams.
[[nodiscard]] subject ours_from_c();

/// Each file in peers/ has one of these, and is built only if its library is installed.
struct peer_registration {
  explicit peer_registration(std::vector<subject> const& peers);
};

/// Empty if the peer is not installed, and on the simulated device.
[[nodiscard]] std::optional<subject> find_peer(std::string_view name);

/// Our pool on each kind of stream, then every peer's general allocator.
[[nodiscard]] std::vector<subject> general_allocators();

}  // namespace millpond::bench
