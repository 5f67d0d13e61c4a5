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

  [[nodiscard]] std::int64_t bytes_at(std::size_t cell) const { return levels_[cell].bytes; }

  /// Measures it in equal parts, of which none counts for more than `spread` times the least, or
  /// for much more than the median.
  void measure_evenly(growth& rise, int spread) const {
    int const parts = rise.parts;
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

/// What a rise of the surviving blocks must pass to be a pile. A test may also lower its figures.
class rise_check {
 public:
  /// Blocks of the last `young` cells are left out.
  rise_check(curve const& kept, curve const& floor, int young)
      : kept_{kept}, floor_{floor}, young_{young} {}

  /// One for each cell at which a rise may begin, largest first.
  [[nodiscard]] std::vector<growth> candidates(bool is_steady) const {
    int const last = growth_cells - 1 - young_;
    int const shortest = is_steady ? std::max(steady_parts, young_ * 5 / 3) : 2 + young_ / 2;
    std::vector<growth> rises;
    for (int first = last - shortest; first >= 0; --first) {
      int const middle = std::midpoint(first, last);
      bool const is_repeat = kept_.between(first, middle, &level::blocks) ==
                             kept_.between(middle, last, &level::blocks);
      int const fewest_parts = is_repeat || last - first < 2 * young_ ? 2 : 3;
      growth rise{
          .first_cell = first, .last_cell = last, .parts = is_steady ? steady_parts : fewest_parts};
      kept_.measure_evenly(rise, 2);
      if (rise.bytes != 0 && rise.blocks != 0 && !kept_.is_pause(rise, first, first + 1))
        rises.push_back(rise);
    }
    std::ranges::stable_sort(rises, std::greater{}, &growth::bytes);
    return rises;
  }

  /// False if it has levelled off, as a cache does when it is full.
  [[nodiscard]] bool goes_on(growth& rise) const {
    rise.longest_pause = kept_.longest_pause(rise, rise.first_cell, last_quarter(rise));
    int const last_pause = kept_.longest_pause(rise, last_quarter(rise), rise.last_cell) - 2;
    rise.is_doubtful = last_pause > rise.longest_pause + rise.longest_pause / 2;
    return last_pause <= 3 * rise.longest_pause + rise.length() / 16;
  }

  /// False if as many were kept as long before, and then freed: a step's activations, or an epoch's
  /// results. The last of those may be far the largest, but it has no more blocks.
  [[nodiscard]] bool outlasts_cycles(growth& rise, curve const& lasting) const {
    auto const has_fallen = [&](int first, std::int64_t size_ratio) {
      std::span const cells{lasting.begin() + first, lasting.end()};
      return largest_fall(cells, &level::blocks) > rise.blocks / 5 &&
             largest_fall(cells, &level::bytes) > rise.bytes / size_ratio;
    };
    if (has_fallen(rise.first_cell, 8)) {
      kept_.measure_evenly(rise, 1);  // only what rose right through the fall is a pile
    } else if (has_fallen(0, rise.length() < growth_cells / 4 ? 64 : 8)) {
      return false;
    }
    auto const middle = static_cast<std::size_t>(std::midpoint(rise.first_cell, rise.last_cell));
    rise.is_doubtful |= lasting[middle].bytes - kept_.bytes_at(middle) > rise.bytes / 5;
    return true;
  }

  /// False for a cache that evicts: its survivors are all young, but it has not grown.
  [[nodiscard]] bool raises_the_floor(growth& rise) const {
    int const last = rise.last_cell;
    rise.bytes = std::min(rise.bytes, floor_.between(rise.first_cell - young_, last));
    int const lately = last_quarter(rise) - rise.longest_pause - young_;
    return floor_.between(lately, last) >= rise.bytes / 8 &&
           floor_.between(lately, last, &level::blocks) > rise.blocks / 8;
  }

 private:
  [[nodiscard]] static int last_quarter(growth const& rise) noexcept {
    return rise.last_cell - rise.length() / 4;
  }

  rising_curve kept_;
  rising_curve floor_;
  int young_;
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
  int const young = std::max(usual_lifetime(), step_cells) * 5 / 4 + 1;
  rise_check const check{kept, floor_of(outliving(0)), young};
  std::optional<growth> best;
  for (growth rise : check.candidates(is_steady)) {
    if (best && rise.bytes <= best->bytes) break;
    if (check.goes_on(rise) &&
        check.outlasts_cycles(rise, outliving(std::max(rise.length() / 5, young))) &&
        check.raises_the_floor(rise) && rise.bytes > (best ? best->bytes : 0)) {
      best = rise;
    }
  }
  if (best) {
    best->bytes += best->bytes / best->length() * young;
    best->blocks += best->blocks * young / best->length();
  }
  return best;
}

}  // namespace millpond::command
