#pragma once

#include "command/report/charts.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace millpond::command {

/// What a page needs to draw a flame graph of any instant, however long the log is.
struct flames {
  /// The page leaves out plumbing, and native libraries under Python, until asked.
  enum class frame_kind : std::uint8_t { own, python_library, native_library, plumbing };

  std::vector<std::string> names;
  std::vector<frame_kind> kinds;  ///< One for each name.

  /// A tree of frames, from the outermost in. Node 0 is the root.
  std::vector<std::uint32_t> parents;
  std::vector<std::uint32_t> node_names;
  std::vector<std::uint32_t> block_nodes;  ///< For each mapped block.

  /// Counts of steps done: each call of a short log; and always the peak, the last failure and the
  /// end.
  std::vector<std::uint32_t> instants;
  std::vector<std::size_t> change_ends;  ///< How many of the changes lead up to each instant.
  std::vector<std::uint32_t> changed_nodes;
  std::vector<std::int64_t> changed_bytes;
};

[[nodiscard]] flames trace_flames(loaded_log const& log, std::span<mapped_block const> blocks);

}  // namespace millpond::command
