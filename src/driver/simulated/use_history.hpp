#pragma once

#include "driver/simulated/clock.hpp"
#include "driver/simulated/range_map.hpp"

#include <millpond/core/stream_ref.hpp>

#include <optional>
#include <vector>

namespace millpond::detail::simulated {

/// One piece of work's use of some bytes.
struct use {
  moment at;
  stream_id stream = 0;
  char const* name = "";
  bool writes = false;
};

/// The latest use in each chain, which stands for all the earlier ones there.
class latest_uses {
 public:
  /// Also drops the uses that `finished` covers.
  void add(use const& latest, clock const& finished);
  /// One that neither clock covers.
  [[nodiscard]] use const* find_outside(clock const& one, clock const& other) const;

 private:
  std::vector<use> uses_;
};

/// Finds two uses of a physical byte, one of them a write, that nothing orders.
class use_history {
 public:
  /// Returns an earlier use that `next` races with. `behind` is what `next` is ordered after.
  std::optional<use> add(byte_range range, use const& next, clock const& behind,
                         clock const& finished);
  void forget(byte_range range) { bytes_.erase(range); }

 private:
  struct history {
    use write;
    latest_uses reads;  // since that write
  };

  range_map<history> bytes_;
};

}  // namespace millpond::detail::simulated
