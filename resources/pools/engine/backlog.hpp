#pragma once

#include "ordering/captures.hpp"
#include "ordering/claims.hpp"
#include "ordering/fence.hpp"
#include "ordering/graph_hold.hpp"
#include "placement/free_ranges.hpp"
#include "placement/range.hpp"

#include <cstddef>
#include <cstdint>
#include <list>
#include <vector>

namespace millpond::detail {

/// Freed ranges that belong to no lane and are not yet safe for all. Under the pool's mutex.
class backlog {
 public:
  struct batch {
    range_list ranges;
    claims behind;
  };

  /// An empty batch for the caller to fill. Making it first lets ranges move with nothing to fail.
  [[nodiscard]] batch& open(claims behind);
  /// For when not even a batch can be made: it waits for a fence on the whole device.
  void strand(range& freed) noexcept { stranded_.push(freed); }

  /// Records the fences that are missing and can be had, and moves what is safe for all to `safe`.
  void collect(range_list& safe, bool may_add_waits);

  /// Moves to `to` what is behind nothing but the work of `stream`. Returns whether anything moved.
  bool take_back(stream_id stream, free_ranges& to) noexcept;
  /// Moves to `to` what earlier graphs of the group of `taker` have passed on.
  bool take_for_group(capture const& taker, free_ranges& to);
  /// Makes `stream` wait for one batch, and moves that to `to`: one that fits `shape` if there is
  /// one, or else the oldest. Returns false if there is none that it can wait for.
  bool inherit_one(device_stream stream, block_shape const& shape, free_ranges& to);

  /// The fences that the batches which no graph holds are behind.
  [[nodiscard]] std::vector<fence> fences() const;
  /// Puts all unfenced batches behind fences that cover all work so far.
  void cover_unfenced(std::vector<fence> const& fences);

  struct totals {
    std::size_t fenced = 0;
    std::size_t unfenced = 0;
    std::size_t in_graphs = 0;
  };
  [[nodiscard]] totals bytes() const noexcept;
  /// Leaves out what graphs hold, and what is stranded.
  [[nodiscard]] bool is_empty() const noexcept { return pending_.empty(); }
  /// Some graph that holds a batch, or null.
  [[nodiscard]] graph_hold_ptr any_graph() const noexcept;

 private:
  void note_released_graphs() noexcept;

  std::list<batch> pending_;    // oldest first
  std::list<batch> in_graphs_;  // looked at only after some graph is released
  range_list stranded_;
  fence spare_;  // the last one recorded here, whose event can serve again
  std::uint64_t releases_seen_ = 0;
};

}  // namespace millpond::detail
