#include "driver/simulated/schedule.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail::simulated {
namespace {

/// Bounds the host memory of a program that never waits.
constexpr std::size_t most_pending_effects = 1U << 16U;

}  // namespace

moment schedule::advance(work_cursor& cursor) {
  if (!cursor.chain) cursor.chain = take_chain(cursor.behind);
  moment const work{*cursor.chain, ++now_};
  cursor.behind.add(work);
  queued_.add(work);
  return work;
}

void schedule::defer(moment work, std::function<void()> effect) {
  chains_[work.chain].push_back({work.tick, std::move(effect)});
  if (++pending_effects_ > most_pending_effects && !is_stalled(queued_)) run_ahead();
}

void schedule::retire(work_cursor& cursor) {
  if (cursor.chain) retired_chains_.push_back(*cursor.chain);
  cursor.chain.reset();
  cursor.behind.clear();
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

// Clocks stay short because a chain passes to any cursor that is already behind all its work.
std::uint32_t schedule::take_chain(clock const& behind) {
  auto const reusable = std::ranges::find_if(retired_chains_, [&](std::uint32_t chain) {
    return queued_[chain] <= std::max(behind[chain], finished_[chain]);
  });
  if (reusable == retired_chains_.end()) {
    chains_.emplace_back();
    return static_cast<std::uint32_t>(chains_.size() - 1);
  }
  std::uint32_t const chain = *reusable;
  retired_chains_.erase(reusable);
  return chain;
}

void schedule::run(clock const& work) {
  if (pending_effects_ == 0) return;
  std::vector<deferred> due;
  for (std::uint32_t chain = 0; chain < work.chain_count(); ++chain) {
    std::deque<deferred>& queue = chains_[chain];
    for (; !queue.empty() && queue.front().tick <= work[chain]; queue.pop_front()) {
      due.push_back(std::move(queue.front()));
    }
  }
  pending_effects_ -= due.size();
  std::ranges::sort(due, {}, &deferred::tick);
  for (deferred const& next : due) next.effect();
}

}  // namespace millpond::detail::simulated
