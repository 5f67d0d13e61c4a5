#pragma once

#include "pools/engine/pool_state.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace millpond::detail {

/// Decides between moving idle pages and growing, while memory is not short.
///
/// Both cost about the same once, but a layout that keeps shifting would pay for moves for ever. So
/// the pool grows freely while it wastes little, and otherwise moves what its credit allows. Growth
/// earns credit, and so do calls, slowly enough that moves stay a small part of their time.
class move_budget {
 public:
  struct allowance {
    std::size_t pages_to_move;
    std::size_t bytes_to_create;  ///< So much is better created, whatever may be moved.
  };

  /// For a request that adds `bytes` to what is live.
  [[nodiscard]] allowance allow(pool_state const& pool, std::size_t bytes) noexcept {
    std::size_t const earned = pool.sum(&lane::frees) / frees_per_move;
    credit_ += earned - std::exchange(earned_by_calls_, earned);
    peak_demand_ = std::max(peak_demand_, pool.sum(&lane::live_bytes) + bytes);
    std::size_t const tolerated = peak_demand_ + (peak_demand_ / tolerated_waste_divisor);
    return {credit_, std::max<std::size_t>(tolerated, pool.reserved) - pool.reserved};
  }

  void settle(std::size_t created, std::size_t moved) noexcept {
    credit_ += (created * moves_per_created_page) - moved;
  }

 private:
  static constexpr std::size_t frees_per_move = 4096;
  static constexpr std::size_t moves_per_created_page = 1;
  static constexpr std::size_t tolerated_waste_divisor = 20;

  std::size_t credit_ = 0;
  std::size_t earned_by_calls_ = 0;
  std::size_t peak_demand_ = 0;
};

}  // namespace millpond::detail
