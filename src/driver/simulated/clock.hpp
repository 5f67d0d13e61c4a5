#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace millpond::detail::simulated {

/// Names one piece of work. A lane's work is in order, and ticks rise across all lanes.
struct moment {
  std::uint32_t lane = 0;
  std::uint64_t tick = 0;  ///< Zero is before all work.
};

/// A vector clock: a set of work that holds, with each piece, all that came before it in its lane.
class clock {
 public:
  [[nodiscard]] std::uint32_t lane_count() const noexcept {
    return static_cast<std::uint32_t>(ticks_.size());
  }
  [[nodiscard]] std::uint64_t operator[](std::uint32_t lane) const noexcept {
    return lane < ticks_.size() ? ticks_[lane] : 0;
  }

  [[nodiscard]] bool covers(moment work) const noexcept { return work.tick <= (*this)[work.lane]; }
  [[nodiscard]] bool covers(clock const& other) const noexcept {
    for (std::uint32_t lane = 0; lane < other.lane_count(); ++lane) {
      if (other[lane] > (*this)[lane]) return false;
    }
    return true;
  }

  void add(moment work) {
    if (work.lane >= ticks_.size()) ticks_.resize(std::size_t{work.lane} + 1);
    ticks_[work.lane] = std::max(ticks_[work.lane], work.tick);
  }
  void add(clock const& other) {
    if (other.ticks_.size() > ticks_.size()) ticks_.resize(other.ticks_.size());
    for (std::size_t lane = 0; lane < other.ticks_.size(); ++lane) {
      ticks_[lane] = std::max(ticks_[lane], other.ticks_[lane]);
    }
  }
  void clear() noexcept { ticks_.clear(); }

 private:
  std::vector<std::uint64_t> ticks_;
};

}  // namespace millpond::detail::simulated
