#include "model/program.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/driver/device.hpp>

#include <algorithm>
#include <atomic>
#include <iterator>

namespace millpond::test {
namespace {

constexpr std::size_t most_launchables = 3;
constexpr std::size_t most_in_a_group = 3;

std::atomic<std::size_t> groups_made{0};

}  // namespace

void program::capture() {
  bool const joins_group = !graphs_.empty() && graphs_.back().group &&
                           graphs_.back().executables.size() < most_in_a_group;
  if (!joins_group && graphs_.size() == most_launchables) return;

  if (!joins_group) {
    int const device = one_in(3) ? 1 - world_.home_device : world_.home_device;
    graphs_.push_back({make_stream(device), device});
    if (one_in(3)) graphs_.back().group.emplace(std::to_string(++groups_made));
  }
  launchable& target = graphs_.back();
  // A busy stream has memory of its own in the pool when its capture begins.
  actor_ptr const& busy = actors_.front();
  bool const on_busy = one_in(2) && busy->device == target.device;
  std::array const branches{on_busy ? busy : make_stream(target.device),
                            make_stream(target.device)};
  stream_ref const origin = branches[0]->ref;

  // The graph reads and frees a block from before it, and reads it again at each launch.
  block input = take_any(blocks_);
  hand_over(input, branches[0]);
  order_after(target.launcher->ref, origin);
  // Now and then the capture is invalidated, and another older block is freed in it after that.
  std::optional<block> late;
  if (one_in(3) && !blocks_.empty()) {
    hand_over(late.emplace(take_any(blocks_)), branches[0]);
    check(origin, late->memory, late->bytes, late->value);
    freed_after_invalidation_.push_back(*late);
  }
  begin_capture(origin);
  if (target.group) target.group->add(origin);
  if (joins_group) count(event::capture_into_a_group);
  order_after(branches[1]->ref, origin);
  check_and_release(input);
  target.held.push_back(input);
  fill_capture(target, branches, late);
  freed_after_invalidation_.clear();
  for (block& each : target.held) each.user = nullptr;
}

void program::fill_capture(launchable& target, std::array<actor_ptr, 2> const& branches,
                           std::optional<block> const& late) {
  stream_ref const origin = branches[0]->ref;
  std::vector<block> made;
  for (std::size_t steps = below(16); steps > 0; --steps) {
    if (one_in(4) && branches[0] != actors_.front()) {
      count(event::operation_beside_a_capture);
      step_on_streams();
    } else if (!made.empty() && one_in(2)) {
      block freed = take_any(made);
      if (one_in(4)) hand_over(freed, branches[below(2)]);
      check_and_release(freed);
    } else if (actor_ptr const& on = branches[below(2)]; auto added = allocate(on, on->ref)) {
      made.push_back(*added);
      target.held.push_back(*added);
    }
  }
  order_after(origin, branches[1]->ref);

  if (late) {
    count(event::invalidated_capture);
    detail::attempt([&] { origin.synchronize(); });
    release(*late, origin);
    for (block const& each : made) release(each, origin);
    if (detail::attempt([&] { static_cast<void>(end_capture(origin)); })) {
      world_.add_fault("a capture outlived a wait for its stream");
    }
    return;
  }
  target.executables.push_back(end_capture(origin));
  count(event::forked_capture);
  for (block& each : made) target.outputs.emplace_back(std::move(each)).user = nullptr;
}

void program::act_on_graph() {
  if (graphs_.empty()) return;
  std::swap(graphs_[below(graphs_.size())], graphs_.back());
  launchable& chosen = graphs_.back();
  std::size_t const choice = below(5);
  if (choice < 3) {
    for (graph const& each : chosen.executables) {
      count(event::launch);
      launch(each, chosen.launcher->ref);
    }
    return;
  }
  release_outputs(chosen);
  if (choice == 3) return;
  counts_.of(event::graph_destroyed) += chosen.executables.size();
  if (world_.thread_count == 1) {
    std::ranges::move(chosen.held, std::back_inserter(held_by_dead_graphs_));
  }
  graphs_.pop_back();
}

void program::release_outputs(launchable& owner) {
  while (!owner.outputs.empty()) release(take_any(owner.outputs), owner.launcher->ref);
}

void program::forget_dead_graphs() {
  if (world_.thread_count != 1) return;  // finishing all work would end others' captures
  for (std::string& fault : take_faults()) world_.add_fault(std::move(fault));
  held_by_dead_graphs_.clear();
}

}  // namespace millpond::test
