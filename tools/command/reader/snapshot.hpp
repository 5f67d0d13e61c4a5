#pragma once

#include "command/reader/input.hpp"
#include "command/reader/read_log.hpp"

#include <optional>
#include <string_view>

/// The files of `torch.cuda.memory._dump_snapshot`.
namespace millpond::detail {

[[nodiscard]] inline bool is_pickle(std::string_view start) noexcept {
  return start.starts_with('\x80');
}

/// Blocks that are older than the trace come first, as the segments and the trace's frees show
/// them.
void read_snapshot(input& source, std::optional<int> device, row_sink& sink);

}  // namespace millpond::detail
