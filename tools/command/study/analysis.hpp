#pragma once

#include "command/loaded_log.hpp"
#include "command/study/live_set.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace millpond::command {

struct histogram_bin {
  std::uint64_t up_to = 0;  ///< Inclusive.
  tally total;
};

struct stream_summary {
  std::size_t stream = 0;
  tally allocated;
  std::size_t frees = 0;
  std::size_t foreign_frees = 0;  ///< Of blocks allocated on another stream.
};

struct label_summary {
  std::size_t label = 0;
  tally allocated;
  std::size_t at_peak = 0;
  std::size_t at_end = 0;
};

struct analysis {
  tally allocated;
  std::size_t frees = 0;
  live_set at_peak;
  live_set at_end;
  live_set at_failure;                   ///< The last.
  tally older;                           ///< Live before the record began.
  std::vector<histogram_bin> sizes;      ///< By powers of two, from the first in use to the last.
  std::vector<histogram_bin> lifetimes;  ///< Of freed blocks, by powers of ten of a microsecond.
  std::vector<stream_summary> streams;   ///< Most bytes first.
  std::vector<label_summary> labels;  ///< Most bytes at the peak first. Empty if none has a label.
};

/// Lists other than the histograms keep their first `top` entries.
[[nodiscard]] analysis analyze(loaded_log const& log, std::size_t top);

}  // namespace millpond::command
