#include "command/study/growth.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace millpond::command {
namespace {

using level = growth_finder::level;
using curve = growth_finder::curve;
using measure = std::int64_t level::*;

curve running_sum(curve changes) {
  std::partial_sum(changes.begin(), changes.end(), changes.begin(), [](level sum, level change) {
    return level{sum.bytes + change.bytes, sum.blocks + change.blocks};
  });
  return changes;
}

std::int64_t largest_fall(std::span<level const> held, measure of) {
  std::int64_t high = 0;
  std::int64_t fall = 0;
  for (level const& next : held) {
    high = std::max(high, next.*of);
    fall = std::max(fall, high - next.*of);
  }
  return fall;
}

/// The level that is never again gone below.
curve floor_of(curve held) {
  std::partial_sum(held.rbegin(), held.rend(), held.rbegin(), [](level low, level next) {
    return level{std::min(low.bytes, next.bytes), std::min(low.blocks, next.blocks)};
  });
  return held;
}

/// A curve that never falls.
class rising_curve {
 public:
  explicit rising_curve(curve const& levels) : levels_{levels} {}

  [[nodiscard]] std::int64_t between(int first, int last, measure of = &level::bytes) const {
    return levels_[static_cast<std::size_t>(last)].*of -
           levels_[static_cast<std::size_t>(std::max(first, 0))].*of;
  }

  /// Measures it in equal parts, of which none counts for more than `spread` times the least, or
  /// for much more than the median.
  void measure_evenly(growth& rise, int parts, int spread) const {
    auto const border = [&](int part) { return rise.first_cell + rise.length() * part / parts; };
    auto const total = [&](measure of) {
      std::vector<std::int64_t> gains;
      gains.reserve(static_cast<std::size_t>(parts));
      for (int part = 0; part < parts; ++part)
        gains.push_back(between(border(part), border(part + 1), of));
      std::ranges::sort(gains);
      std::int64_t const median = gains[gains.size() / 2];
      std::int64_t const most = std::min(median + median / 2, spread * gains.front());
      return std::transform_reduce(gains.begin(), gains.end(), std::int64_t{0}, std::plus{},
                                   [&](std::int64_t gain) { return std::min(gain, most); });
    };
    rise.bytes = total(&level::bytes);
    rise.blocks = total(&level::blocks);
  }

  /// Whether these cells gain at under a fifth of the growth's rate.
  [[nodiscard]] bool is_pause(growth const& rise, int first, int last) const {
    return between(first, last) <= rise.bytes / rise.length() / 5 * (last - first);
  }
  [[nodiscard]] int longest_pause(growth const& rise, int first_end, int last_end) const {
    int longest = 0;
    for (int end = first_end; end <= last_end; ++end) {
      while (end - longest > rise.first_cell && is_pause(rise, end - longest - 1, end)) ++longest;
    }
    return longest;
  }

 private:
  curve levels_;
};

}  // namespace

void growth_finder::add_block(int born, int died, std::size_t bytes) noexcept {
  auto const change = [&](curve& changes, int cell, int sign) {
    level& there = changes[static_cast<std::size_t>(cell)];
    there = {there.bytes + sign * static_cast<std::int64_t>(bytes), there.blocks + sign};
  };
  bool const survives = died == growth_cells;
  if (survives) change(survivors_, born, 1);
  if (!survives)
    freed_by_lifetime_[static_cast<std::size_t>(died - born)] += static_cast<double>(bytes);
  for (std::size_t scale = 0; scale < lifetimes.size() && born < died - lifetimes[scale]; ++scale) {
    change(changes_[scale], born, 1);
    if (!survives) change(changes_[scale], died - lifetimes[scale], -1);
  }
}

growth_finder::curve growth_finder::outliving(int lifetime) const {
  auto const scale =
      std::ranges::lower_bound(lifetimes, std::min(lifetime, lifetimes.back())) - lifetimes.begin();
  return running_sum(changes_[static_cast<std::size_t>(scale)]);
}

int growth_finder::usual_lifetime() const {
  double rest = std::reduce(freed_by_lifetime_.begin(), freed_by_lifetime_.end()) / 10;
  int lifetime = growth_cells - 1;
  while (lifetime > 0 && (rest -= freed_by_lifetime_[static_cast<std::size_t>(lifetime)]) >= 0)
    --lifetime;
  return lifetime;
}

std::optional<growth> growth_finder::find(bool is_steady, int step_cells) const {
  curve const kept = running_sum(survivors_);
  rising_curve const gain{kept};
  rising_curve const floor{floor_of(outliving(0))};
  int const young = std::max(usual_lifetime(), step_cells) * 5 / 4 + 1;
  int const last = growth_cells - 1 - young;
  auto const parts_of = [&](growth const& rise) {
    if (is_steady) return steady_parts;
    return rise.length() < 3 * young ? 2 : 3;
  };
  std::vector<growth> rises;
  for (int first = last - (is_steady ? std::max(steady_parts, young * 5 / 3) : 2 + young / 2);
       first >= 0; --first) {
    growth rise{.first_cell = first, .last_cell = last};
    gain.measure_evenly(rise, parts_of(rise), 2);
    if (rise.bytes != 0 && rise.blocks != 0 && !gain.is_pause(rise, first, first + 1))
      rises.push_back(rise);
  }

  std::optional<growth> best;
  std::ranges::stable_sort(rises, std::greater{}, &growth::bytes);
  for (growth rise : rises) {
    if (best && rise.bytes <= best->bytes) break;
    // It may have levelled off, as a cache does when it is full.
    int const lately = last - rise.length() / 4;
    rise.longest_pause = gain.longest_pause(rise, rise.first_cell, lately);
    int const last_pause = gain.longest_pause(rise, lately, last) - 2;
    if (last_pause > 3 * rise.longest_pause + rise.length() / 16) continue;
    rise.is_doubtful = last_pause > rise.longest_pause + rise.longest_pause / 2;

    // As many may have been kept as long before, and then freed: a step's activations, or an
    // epoch's results. The last of those may be far the largest, but it has no more blocks.
    curve const held = outliving(std::max(rise.length() / 5, young));
    auto const is_cyclic = [&](int first, std::int64_t size_ratio) {
      std::span const cells{held.begin() + first, held.end()};
      return largest_fall(cells, &level::blocks) > rise.blocks / 5 &&
             largest_fall(cells, &level::bytes) > rise.bytes / size_ratio;
    };
    if (is_cyclic(rise.first_cell, 8)) {
      gain.measure_evenly(rise, parts_of(rise),
                          1);  // only what rose right through the fall is a pile
    } else if (is_cyclic(0, rise.length() < growth_cells / 4 ? 64 : 8)) {
      continue;
    }
    // What a cache evicts, it replaces: its survivors are all young, but it has not grown.
    rise.bytes = std::min(rise.bytes, floor.between(rise.first_cell - young, last));
    int const of_late = lately - rise.longest_pause - young;
    if (floor.between(of_late, last) < rise.bytes / 8 ||
        floor.between(of_late, last, &level::blocks) <= rise.blocks / 8) {
      continue;
    }
    auto const lasting = static_cast<std::size_t>(rise.first_cell + rise.length() / 2);
    rise.is_doubtful |= held[lasting].bytes - kept[lasting].bytes > rise.bytes / 5;
    if (rise.bytes > (best ? best->bytes : 0)) best = rise;
  }
  if (best) {
    best->bytes += best->bytes / best->length() * young;
    best->blocks += best->blocks * young / best->length();
  }
  return best;
}

}  // namespace millpond::command
