#include "driver/simulated/schedule.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail::simulated {
namespace {

/// Bounds the host memory of a program that never waits.
constexpr std::size_t longest_backlog = 1U << 16U;

}  // namespace

moment schedule::advance(timeline& line) {
  if (!line.lane) line.lane = take_lane(line.behind);
  moment const work{*line.lane, ++now_};
  line.behind.add(work);
  queued_.add(work);
  return work;
}

void schedule::defer(moment work, std::function<void()> effect) {
  lanes_[work.lane].push_back({work.tick, std::move(effect)});
  if (++backlog_ > longest_backlog && !is_stalled(queued_)) run_ahead();
}

void schedule::retire(timeline& line) {
  if (line.lane) retired_lanes_.push_back(*line.lane);
  line.lane.reset();
  line.behind.clear();
}

bool schedule::is_stalled(clock const& work) const {
  return std::ranges::any_of(
      stalls_, [&](auto const& held) { return !held->released && work.covers(held->at); });
}

void schedule::finish(clock const& work) {
  std::erase_if(stalls_, [&](auto const& held) {
    held->forced = !held->released && work.covers(held->at);
    return held->released || held->forced;
  });
  run(work);
  finished_.add(work);
}

// Clocks stay short because a lane passes to any timeline that is already behind all its work.
std::uint32_t schedule::take_lane(clock const& behind) {
  auto const reusable = std::ranges::find_if(retired_lanes_, [&](std::uint32_t lane) {
    return queued_[lane] <= std::max(behind[lane], finished_[lane]);
  });
  if (reusable == retired_lanes_.end()) {
    lanes_.emplace_back();
    return static_cast<std::uint32_t>(lanes_.size() - 1);
  }
  std::uint32_t const lane = *reusable;
  retired_lanes_.erase(reusable);
  return lane;
}

void schedule::run(clock const& work) {
  if (backlog_ == 0) return;
  std::vector<deferred> due;
  for (std::uint32_t lane = 0; lane < work.lane_count(); ++lane) {
    std::deque<deferred>& queue = lanes_[lane];
    for (; !queue.empty() && queue.front().tick <= work[lane]; queue.pop_front()) {
      due.push_back(std::move(queue.front()));
    }
  }
  backlog_ -= due.size();
  std::ranges::sort(due, {}, &deferred::tick);
  for (deferred const& next : due) next.effect();
}

}  // namespace millpond::detail::simulated
