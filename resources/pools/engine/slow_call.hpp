#pragma once

#include "ordering/captures.hpp"
#include "placement/free_ranges.hpp"
#include "pools/engine/pool_state.hpp"

#include <absl/cleanup/cleanup.h>

#include <mutex>
#include <optional>
#include <utility>

namespace millpond::detail {

/// A call that holds the pool's mutex, on behalf of a lane (whose lock it holds too) or a capture.
class slow_call {
 public:
  /// For a stream that is not capturing.
  slow_call(pool_state& pool, stream_ref stream, stream_id id);
  slow_call(pool_state& pool, capture const& graph, timeline const& stream);
  slow_call(slow_call const&) = delete;
  slow_call& operator=(slow_call const&) = delete;
  ~slow_call() {
    if (lane_ != nullptr) lane_->lock.unlock();
  }

  [[nodiscard]] pool_state& pool() const noexcept { return *pool_; }
  /// What the caller may reuse with no fence.
  [[nodiscard]] free_ranges& own() const noexcept { return *own_; }
  /// Exactly one of these two is null.
  [[nodiscard]] lane* own_lane() const noexcept { return lane_; }
  [[nodiscard]] capture const* graph() const noexcept { return graph_; }

  /// The caller's stream, if it can be made to wait for a fence now.
  [[nodiscard]] std::optional<device_stream> waitable_stream() const;

  /// Makes sure of the records for a few splits in `own()` and in the pool's own sets.
  void restock();

  /// Runs `work` with no lock held. Anything in the pool may have changed afterwards.
  template <class Work>
  decltype(auto) unlocked(Work&& work) {
    let_go();
    absl::Cleanup const back = [this] { take_hold(); };
    return std::forward<Work>(work)();
  }

 private:
  void let_go() noexcept;
  void take_hold() noexcept;

  pool_state* pool_;
  std::unique_lock<std::mutex> lock_;
  lane* lane_ = nullptr;
  capture const* graph_ = nullptr;
  free_ranges* own_;
};

}  // namespace millpond::detail
