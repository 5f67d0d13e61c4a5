#pragma once

#include "ordering/captures.hpp"
#include "ordering/timeline.hpp"
#include "placement/free_ranges.hpp"
#include "placement/records.hpp"

#include <cstddef>
#include <cstdint>
#include <list>

namespace millpond::detail {

/// The blocks that captures have allocated and freed again. A graph's branches run side by side, so
/// each stream of a capture has its own. They belong to the graph until it is released.
/// Under the pool's mutex.
class graph_branches {
 public:
  /// Inside a call on `stream`, which is then ordered after the frees in its branch.
  /// A new branch takes `next_tag` and advances it.
  [[nodiscard]] free_ranges& of(capture const& graph, timeline const& stream, holder_tag& next_tag,
                                spare_records& records);

  /// Inside a free on `stream`, as `of`.
  void add(range& freed, capture const& graph, timeline const& stream, holder_tag& next_tag,
           spare_records& records);

  /// Moves to `to` what earlier captures of the same group have freed. Returns whether any had.
  bool take_for_group(capture const& taker, free_ranges& to) noexcept;
  /// Moves the ranges of released graphs to `common`.
  void collect(free_ranges& common) noexcept;

  [[nodiscard]] std::size_t bytes() const noexcept;
  /// Some graph that holds ranges here, or null.
  [[nodiscard]] graph_hold_ptr any_graph() const noexcept;
  void validate() const;

 private:
  struct branch {
    branch(capture in, timeline const& on, holder_tag tag, spare_records& records)
        : graph{std::move(in)}, stream{on.id()}, handle{on.stream().handle}, freed{tag, records} {}

    capture graph;
    stream_id stream;  // zero for a raw one, which only its handle tells apart
    cudaStream_t handle;
    fence last_free;  // if a raw stream is destroyed, a new one in the capture may get its handle
    free_ranges freed;
  };

  branch& enter(capture const& graph, timeline const& stream, holder_tag& next_tag,
                spare_records& records);

  std::list<branch> branches_;  // newest first
  std::uint64_t releases_seen_ = 0;
};

}  // namespace millpond::detail
