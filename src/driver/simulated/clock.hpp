#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace millpond::detail::simulated {

/// Names one piece of work. A chain is a run of work in order, and has one entry in each clock.
/// Ticks rise across all chains.
struct moment {
  std::uint32_t chain = 0;
  std::uint64_t tick = 0;  ///< Zero is before all work.
};

/// A vector clock: a set of work that holds, with each piece, all that came before it in its chain.
class clock {
 public:
  [[nodiscard]] std::uint32_t chain_count() const noexcept {
    return static_cast<std::uint32_t>(ticks_.size());
  }
  [[nodiscard]] std::uint64_t operator[](std::uint32_t chain) const noexcept {
    return chain < ticks_.size() ? ticks_[chain] : 0;
  }

  [[nodiscard]] bool covers(moment work) const noexcept { return work.tick <= (*this)[work.chain]; }
  [[nodiscard]] bool covers(clock const& other) const noexcept {
    for (std::uint32_t chain = 0; chain < other.chain_count(); ++chain) {
      if (other[chain] > (*this)[chain]) return false;
    }
    return true;
  }

  void add(moment work) {
    if (work.chain >= ticks_.size()) ticks_.resize(std::size_t{work.chain} + 1);
    ticks_[work.chain] = std::max(ticks_[work.chain], work.tick);
  }
  void add(clock const& other) {
    if (other.ticks_.size() > ticks_.size()) ticks_.resize(other.ticks_.size());
    for (std::size_t chain = 0; chain < other.ticks_.size(); ++chain) {
      ticks_[chain] = std::max(ticks_[chain], other.ticks_[chain]);
    }
  }
  void clear() noexcept { ticks_.clear(); }

 private:
  std::vector<std::uint64_t> ticks_;
};

}  // namespace millpond::detail::simulated
