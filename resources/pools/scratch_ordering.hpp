#pragma once

#include "core/address.hpp"
#include "ordering/claims.hpp"

#include <bitset>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace millpond::detail {

using device_set = std::bitset<64>;

/// What other streams and graphs have to do with the blocks of a resource that reuses them on one
/// stream alone. The caller locks.
class scratch_ordering {
 public:
  /// `device` is that of the resource, whose own stream may be on another.
  explicit scratch_ordering(int device) noexcept : device_{device} {}

  [[nodiscard]] bool has_uses() const noexcept { return !uses_.empty(); }
  void record_use(address block, examined_stream const& stream) { uses_[block].add(stream); }

  /// Lets that many blocks be held with no more host memory.
  void make_room(std::size_t blocks) {
    if (held_.capacity() < blocks) [[unlikely]] {
      held_.reserve(2 * blocks);
    }
  }
  /// Takes a block that was freed on `stream`, and keeps it until `take_reusable` returns it. `id`
  /// is zero for a stream that needs a closer look. False if that look failed: the block then waits
  /// for a fence on the whole device, and for no graph of the stream's.
  [[nodiscard]] bool hold(address block, stream_ref stream, stream_id id,
                          timeline const& own) noexcept;
  /// Gives a fence on the whole device to the held blocks that can get no other, unless a capture
  /// is in the way.
  void cover_unfenced();
  /// The held blocks that may be used again after `catch_up`.
  [[nodiscard]] std::vector<address> take_reusable();
  /// Inside a call on the stream: makes it wait for the work that those blocks are behind.
  void catch_up(device_stream own) {
    for (; !awaited_.empty(); awaited_.pop_back()) awaited_.back().end->wait_on(own);
  }

  /// What the space above the top block is behind; or, with `all`, any space.
  [[nodiscard]] claims outstanding(bool all) const;
  /// Where the unknown work of any block may be.
  [[nodiscard]] device_set unknown_work() const noexcept { return unknown_work_; }

 private:
  int device_;
  std::unordered_map<address, claims> uses_;
  std::vector<std::pair<address, claims>> held_;
  std::vector<prior_work> awaited_;  // each has its fence
  device_set unknown_work_;
};

/// Runs `action` once `behind` is over. It waits on the host for work, but not for a graph or for a
/// capture that a fence on the device would end: then `action` runs later, on another thread.
void when_over(claims behind, device_set unknown_work, std::function<void()> const& action);

}  // namespace millpond::detail
