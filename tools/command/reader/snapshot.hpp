#pragma once

#include "command/reader/input.hpp"
#include "command/reader/read_log.hpp"

#include <cstddef>
#include <optional>
#include <string_view>

/// The files of `torch.cuda.memory._dump_snapshot`.
namespace millpond::detail {

inline constexpr std::size_t max_snapshot_bytes = std::size_t{2} << 30U;

[[nodiscard]] inline bool is_pickle(std::string_view start) noexcept {
  return start.starts_with('\x80');
}

void read_snapshot(input& source, std::optional<int> device, row_sink& sink);

}  // namespace millpond::detail
