#include "pools/engine/backlog.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace millpond::detail {
namespace {

/// Asks about fences oldest first. A stream's pass in order, so after one that is pending the rest
/// of that stream's need no query.
class fence_poll {
 public:
  fence_poll(bool may_add_waits, fence& spare) noexcept
      : may_add_waits_{may_add_waits}, spare_{&spare} {}

  bool all_passed(claims& behind) {
    bool passed = !behind.has_unknown_work;
    for (prior_work& each : behind.work) passed = has_passed(each) && passed;
    return passed;
  }

 private:
  bool has_passed(prior_work& work) {
    if (!work.end) {
      work.end = work.source.fence_from_outside(may_add_waits_, std::exchange(*spare_, {}));
      if (!work.end) return false;
      *spare_ = *work.end;
    }
    if (work.end->was_seen_to_pass()) return true;
    if (std::ranges::find(busy_, work.source.id()) != busy_.end()) return false;
    if (work.end->has_passed()) return true;
    busy_.push_back(work.source.id());
    return false;
  }

  bool may_add_waits_;
  fence* spare_;
  absl::InlinedVector<stream_id, 16> busy_;
};

/// Moves the ranges of the batches that `chosen` picks to `to`. Returns whether there were any.
template <class Set, class Choose>
bool move_batches(std::list<backlog::batch>& batches, Set& to, Choose chosen) {
  bool moved = false;
  for (auto each = batches.begin(); each != batches.end();) {
    if (!each->ranges.empty() && !chosen(*each)) {
      ++each;
      continue;
    }
    moved = moved || !each->ranges.empty();
    to.add_all(each->ranges);
    each = batches.erase(each);
  }
  return moved;
}

bool has_fit(range_list const& ranges, block_shape const& shape) noexcept {
  for (range const* each = ranges.first(); each != nullptr; each = each->next) {
    if (each->zone == shape.zone && each->fits(shape.size, shape.alignment)) return true;
  }
  return false;
}

}  // namespace

backlog::batch& backlog::open(claims behind) {
  std::list<batch>& batches = behind.live_graph() ? in_graphs_ : pending_;
  return batches.emplace_back(batch{{}, std::move(behind)});
}

void backlog::note_released_graphs() noexcept {
  std::uint64_t const releases = graph_hold::releases();
  if (std::exchange(releases_seen_, releases) == releases) return;
  for (auto each = in_graphs_.begin(); each != in_graphs_.end();) {
    auto const looked_at = each++;
    if (!looked_at->behind.live_graph()) {
      pending_.splice(pending_.end(), in_graphs_, looked_at);
    }
  }
}

void backlog::collect(range_list& safe, bool may_add_waits) {
  note_released_graphs();
  fence_poll poll{may_add_waits, spare_};
  move_batches(pending_, safe, [&](batch& each) { return poll.all_passed(each.behind); });
}

bool backlog::take_back(stream_id stream, free_ranges& to) noexcept {
  return move_batches(pending_, to, [&](batch const& each) {
    return !each.behind.has_unknown_work &&
           std::ranges::all_of(each.behind.work, [&](prior_work const& work) {
             return work.source.id() == stream || (work.end && work.end->was_seen_to_pass());
           });
  });
}

bool backlog::take_for_group(capture const& taker, free_ranges& to) {
  fence_poll poll{false, spare_};
  return move_batches(in_graphs_, to, [&](batch& each) {
    return taker.id > each.behind.shareable_after && each.behind.graphs.size() == 1 &&
           each.behind.graphs.front() == taker.hold && poll.all_passed(each.behind);
  });
}

bool backlog::inherit_one(device_stream stream, block_shape const& shape, free_ranges& to) {
  auto chosen = std::ranges::find_if(pending_, [&](batch const& each) {
    return !each.behind.lacks_fence() && has_fit(each.ranges, shape);
  });
  if (chosen == pending_.end()) {
    chosen = std::ranges::find_if(pending_,
                                  [](batch const& each) { return !each.behind.lacks_fence(); });
  }
  if (chosen == pending_.end()) return false;
  for (prior_work const& each : chosen->behind.work) each.end.value_or(fence{}).wait_on(stream);
  to.add_all(chosen->ranges);
  pending_.erase(chosen);
  return true;
}

std::vector<fence> backlog::fences() const {
  std::vector<fence> result;
  for (batch const& each : pending_) {
    if (each.behind.lacks_fence()) continue;
    for (prior_work const& work : each.behind.work) result.push_back(work.end.value_or(fence{}));
  }
  return result;
}

void backlog::cover_unfenced(std::vector<fence> const& fences) {
  claims everything;
  for (fence const& each : fences) everything.add(prior_work{{}, each});
  range_list& covered = open(std::move(everything)).ranges;
  covered.add_all(stranded_);
  pending_.remove_if([&](batch& each) {
    if (!each.behind.lacks_fence()) return false;
    covered.add_all(each.ranges);
    return true;
  });
}

backlog::totals backlog::bytes() const noexcept {
  totals result{.unfenced = stranded_.bytes()};
  for (batch const& each : pending_) {
    (each.behind.lacks_fence() ? result.unfenced : result.fenced) += each.ranges.bytes();
  }
  for (batch const& each : in_graphs_) result.in_graphs += each.ranges.bytes();
  return result;
}

graph_hold_ptr backlog::any_graph() const noexcept {
  for (batch const& each : in_graphs_) {
    if (graph_hold_ptr graph = each.behind.live_graph()) return graph;
  }
  return nullptr;
}

}  // namespace millpond::detail
