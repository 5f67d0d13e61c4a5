#pragma once

#include "ordering/deferred_frees.hpp"
#include "placement/free_ranges.hpp"

#include <cstddef>
#include <list>
#include <memory>

namespace millpond::detail {

/// The blocks that one stream of a capture has allocated and freed again. They belong to the graph,
/// whose branches run side by side, so only that stream reuses them.
struct capture_cache {
  capture_cache(examined_stream const& on, holder_tag tag, record_list& records)
      : graph{*on.in_capture}, stream{on.id}, handle{on.stream.handle}, idle{tag, records} {}

  capture graph;
  stream_id stream;  ///< Zero for a raw one, which only its handle tells apart.
  cudaStream_t handle;
  fence last_free;  ///< If a raw stream is destroyed, a new one in the capture may get its handle.
  free_ranges idle;
};

/// The caches of the latest captures. Nothing announces a capture's end, so the ranges of the
/// oldest become a deferred free when there are too many. Under the heap's mutex.
class capture_caches {
 public:
  capture_caches(deferred_frees<range_list>& deferred, record_list& records,
                 holder_tag& next_tag) noexcept
      : deferred_{deferred}, records_{records}, next_tag_{next_tag} {}

  /// Inside a call on a capturing stream, which is then ordered after the frees in its cache. The
  /// cache stays listed while the caller has it.
  [[nodiscard]] std::shared_ptr<capture_cache> enter(examined_stream const& on);
  /// Inside a free on that stream.
  void add(range& freed, examined_stream const& on);

  /// Moves to `to` what earlier captures of the same group have freed.
  void take_for_group(capture const& taker, free_ranges& to) noexcept;
  /// Moves to `to` the ranges of graphs that have been released.
  void collect(free_ranges& to) noexcept;
  /// For the pool's end.
  void defer_all();

  [[nodiscard]] std::size_t bytes() const noexcept;
  /// Calls `visit(free_ranges const&)` on each cache.
  template <class Visit>
  void for_each(Visit visit) const {
    for (auto const& each : caches_) visit(each->idle);
  }

 private:
  void defer(capture_cache& cache);

  deferred_frees<range_list>& deferred_;
  record_list& records_;
  holder_tag& next_tag_;
  std::list<std::shared_ptr<capture_cache>> caches_;  // the latest used first
};

}  // namespace millpond::detail
