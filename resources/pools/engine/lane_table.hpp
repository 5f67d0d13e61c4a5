#pragma once

#include "pools/engine/lane.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

namespace millpond::detail {

/// A pool's lanes. `guess`, `hint` and `detach` need no lock; the rest needs the pool's mutex.
class lane_table {
 public:
  explicit lane_table(std::unique_ptr<lane> streamless);

  /// Probably the lane of `id`: check its id, under its lock.
  [[nodiscard]] lane& guess(stream_id id) const noexcept {
    return *guesses_[id % guesses_.size()].load(std::memory_order_acquire);
  }

  /// Probably the lane of `stream`, found with no driver call; or null.
  [[nodiscard]] lane* hint(stream_ref stream) const noexcept {
    if (known_stream const* const known = stream.known()) {
      lane& likely = guess(known->id);
      return likely.id == known->id ? &likely : nullptr;
    }
    handle_hint const& entry = hints_[slot_of(stream.get())];
    if (entry.handle.load(std::memory_order_relaxed) != stream.get()) return nullptr;
    return entry.last_lane.load(std::memory_order_acquire);
  }

  /// The lane of the synchronous calls. What is idle in it has no work pending.
  [[nodiscard]] lane& streamless() const noexcept { return *lanes_.front(); }
  [[nodiscard]] std::vector<std::unique_ptr<lane>> const& all() const noexcept { return lanes_; }

  [[nodiscard]] bool serves_several_streams() const noexcept { return lanes_.size() > 2; }

  [[nodiscard]] lane* find(stream_id id) const noexcept;
  /// A lane to give to `stream`: that of a stream that has ended or, when there are very many, the
  /// one that has gone longest without a slow call. Null if a new one should be added.
  [[nodiscard]] lane* find_spare(timeline const& stream) const noexcept;
  lane& add(std::unique_ptr<lane> added);
  /// Makes `used` the guess for its id, the hint for `stream`, and the last to be spared.
  void note_use(lane& used, stream_ref stream) noexcept;

  struct search {
    range* block = nullptr;                 ///< Set if its size matched.
    std::optional<std::size_t> live_bytes;  ///< Set if any live block starts there.
  };
  /// Finds a live block in any lane, trying first those that `asker` suggests. If it has
  /// `requested` bytes, its lane forgets it. The caller holds no lane's lock.
  [[nodiscard]] search detach(address begin, std::size_t requested, lane& asker) const noexcept;

 private:
  static constexpr unsigned hint_bits = 8;
  struct handle_hint {
    std::atomic<cudaStream_t> handle{nullptr};
    std::atomic<lane*> last_lane{nullptr};
  };
  [[nodiscard]] static std::size_t slot_of(cudaStream_t handle) noexcept {
    return (address_of(handle) * golden_ratio) >> (64U - hint_bits);
  }

  std::array<std::atomic<lane*>, 1024> guesses_;
  std::array<handle_hint, 1U << hint_bits> hints_;  // of raw streams
  std::atomic<lane*> newest_{nullptr};              // chained through `older`
  std::vector<std::unique_ptr<lane>> lanes_;
  std::size_t slow_calls_ = 0;
};

/// Holds the lock of every lane but `held`, which the caller has or is null, under the pool's
/// mutex.
class all_lanes_lock {
 public:
  all_lanes_lock(lane_table const& table, lane const* held) noexcept;
  all_lanes_lock(all_lanes_lock const&) = delete;
  all_lanes_lock& operator=(all_lanes_lock const&) = delete;
  ~all_lanes_lock();

 private:
  lane_table const* table_;
  lane const* held_;
};

}  // namespace millpond::detail
