#pragma once

#include "command/study/live_set.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace millpond::command {

/// How much the record says that a pile is a leak.
enum class pile_evidence : std::uint8_t {
  no_frees,     ///< Nothing else came and went, as when a model is loaded.
  few_rounds,   ///< It grew too few times in the record to tell from chance.
  little_work,  ///< Little else came and went, as in one pass through a deep model.
  strong,       ///< It grew steadily, while many times as much was allocated and freed.
};

/// Blocks of one site that were still growing in number, and in bytes, at some moment.
struct pile {
  tally total;                   ///< An estimate.
  std::size_t doubtful_bytes{};  ///< Of blocks like them, older than the record.
  std::size_t example_step{};
  std::size_t first_step{};      ///< About where the record first shows it grow.
  std::size_t recorded_bytes{};  ///< Its growth from there on.
  pile_evidence evidence{};
};

/// After the first `done` steps. The largest comes first.
[[nodiscard]] std::vector<pile> find_piles(loaded_log const& log, std::size_t done);

}  // namespace millpond::command
