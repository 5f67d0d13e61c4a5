#pragma once

#include "core/address.hpp"
#include "ordering/claims.hpp"

#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace millpond::detail {

/// What other streams and graphs have to do with the blocks of a resource that reuses them on one
/// stream alone. The caller locks.
class scratch_ordering {
 public:
  [[nodiscard]] bool has_uses() const noexcept { return !uses_.empty(); }
  void record_use(address block, examined_stream const& stream) { uses_[block].add(stream); }

  /// Takes a block that was freed on `stream`, and keeps it until `take_reusable` returns it. `id`
  /// is zero for a stream that may be capturing.
  void hold(address block, stream_ref stream, stream_id id, timeline const& own);
  /// The held blocks that may be used again after `catch_up`.
  [[nodiscard]] std::vector<address> take_reusable();
  /// Inside a call on the stream: makes it wait for the work that those blocks are behind.
  void catch_up(device_stream own) {
    for (; !awaited_.empty(); awaited_.pop_back()) awaited_.back().end->wait_on(own);
  }

  /// What the space above the top block is behind; or, with `all`, any space.
  [[nodiscard]] claims outstanding(bool all) const;

 private:
  std::unordered_map<address, claims> uses_;
  std::vector<std::pair<address, claims>> held_;
  std::vector<prior_work> awaited_;  // each has its fence
};

/// Runs `action` once `behind` is over. It waits on the host for work, but not for a graph or for a
/// capture that a fence on the device would end: then `action` runs later, on another thread.
void when_over(claims behind, int device, std::function<void()> const& action);

}  // namespace millpond::detail
