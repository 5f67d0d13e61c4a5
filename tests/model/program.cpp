#include "model/program.hpp"

#include "core/address.hpp"
#include "support/simulated_controls.hpp"
#include "support/validate_pools.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace millpond::test {
namespace {

constexpr std::size_t actor_count = 8;
/// The first few are busy enough to earn an allowance of unfenced memory.
constexpr std::size_t busy_actors = 2;
constexpr std::size_t most_blocks = 120;
constexpr std::size_t steps_per_validation = 256;

}  // namespace

program::program(world& shared, std::uint64_t seed) : world_{shared}, random_{seed} {
  while (actors_.size() < actor_count) actors_.push_back(make_actor());
}

event_counts program::run(std::size_t operations) {
  for (std::size_t steps = 1; counts_.of(event::operation) < operations; ++steps) {
    step();
    bool const sleeps = world_.options.sleeps && one_in(60);
    if (!sleeps && steps % steps_per_validation != 0) continue;
    std::scoped_lock const alone{world_.turn};
    if (sleeps) sleep_and_wake();
    validate_pools(world_.tested);
  }
  std::shared_lock const turn{world_.turn};
  for (block const& each : blocks_) check_and_release(each);
  for (launchable& each : graphs_) release_outputs(each);
  return counts_;
}

actor_ptr program::make_stream(int device) {
  scoped_device const owner{device};
  auto made = std::make_shared<actor>(actor{.device = device});
  if (one_in(2)) {
    made->raw = make_raw_stream();
    made->ref = made->raw.get();
  } else {
    made->ref = made->owned.emplace(stream_flags::non_blocking);
  }
  return made;
}

actor_ptr program::make_actor() {
  if (!one_in(5)) return make_stream(one_in(8) ? 1 - world_.home_device : world_.home_device);
  return std::make_shared<actor>(
      actor{.ref = one_in(2) ? stream_ref::per_thread() : stream_ref::legacy()});
}

actor_ptr const& program::any_actor() {
  return actors_[below(one_in(2) ? busy_actors : actors_.size())];
}

block program::take_any(std::vector<block>& blocks) {
  std::swap(blocks[below(blocks.size())], blocks.back());
  block taken = std::move(blocks.back());
  blocks.pop_back();
  return taken;
}

void program::step() {
  std::size_t const choice = below(1000);
  scoped_tag const scope{world_.options.sleeps ? any_tag() : memory_tag{}};
  std::shared_lock const turn{world_.turn};
  if (choice < 12 && !blocks_.empty()) {
    capture();
  } else if (choice < 52) {
    act_on_graph();
  } else if (choice < 54) {
    forget_dead_graphs();
  } else {
    step_on_streams();
  }
}

void program::step_on_streams() {
  std::size_t const choice = below(1000);
  if (blocks_.empty() || (choice < 450 && blocks_.size() * world_.thread_count < most_blocks)) {
    actor_ptr const& user = any_actor();
    if (auto made = allocate(user, one_in(30) ? stream_ref::none() : user->ref)) {
      blocks_.push_back(std::move(*made));
    }
  } else if (choice < 820) {
    free_any();
  } else if (choice < 860) {
    share_with_another_stream(any_block());
  } else if (choice < 910) {
    grow(any_block());
  } else if (choice < 960) {
    detail::simulated::finish_now({world_.home_device, any_actor()->ref.get()});
  } else if (choice < 975) {
    actor_ptr& replaced =
        actors_[one_in(20) ? below(busy_actors) : busy_actors + below(actor_count - busy_actors)];
    if (!replaced->ref.is_default()) count(event::stream_destroyed);
    replaced = make_actor();
  } else if (choice < 985) {
    work_from_the_other_device();
  } else if (choice < 999) {
    trade_with_another_thread();
  } else {
    count(event::operation);
    trim_or_change_cap();
  }
}

void program::trim_or_change_cap() {
  if (world_.options.changes_cap && !one_in(3)) {
    count(event::cap_change);
    find_layer<pool_resource>(world_.tested)
        .value()
        .set_cap(one_in(3) ? std::nullopt : std::optional<memory_amount>{1_GiB << below(6)});
  } else {
    count(event::trim);
    world_.tested.trim();
  }
}

std::optional<block> program::allocate(actor_ptr const& user, stream_ref stream) {
  double const scale = std::uniform_real_distribution{one_in(2) ? 0.0 : 0.7, 1.0}(random_);
  auto const bytes =
      static_cast<std::size_t>(std::pow(static_cast<double>(world_.options.largest_block), scale));
  std::size_t const alignment = one_in(8) ? std::size_t{1} << below(22) : default_alignment;
  count(event::operation);
  try {
    block made{static_cast<char*>(world_.tested.allocate(stream, bytes, alignment)), bytes,
               alignment, static_cast<std::uint8_t>(random_()), user};
    world_.note_live(made);
    write(user->ref, made.memory, bytes, made.value);
    return made;
  } catch (out_of_memory const&) {
    count(event::refusal);
    check_refusal(bytes);
    return std::nullopt;
  }
}

void program::release(block const& freed, stream_ref stream) {
  count(event::operation);
  world_.note_freed(freed);
  world_.tested.deallocate(stream, freed.memory, freed.bytes, freed.alignment);
}

void program::check_and_release(block const& freed) {
  check(freed.user->ref, freed.memory, freed.bytes, freed.value);
  release(freed, freed.user->ref);
}

void program::free_any() {
  block freed = take_any(blocks_);
  if (actor_ptr const& other = any_actor(); one_in(3) && other != freed.user) {
    count(event::free_on_another_stream);
    hand_over(freed, other);
  }
  if (one_in(50)) {
    freed.user->ref.synchronize();
    release(freed, stream_ref::none());
  } else {
    check_and_release(freed);
  }
}

void program::hand_over(block& moved, actor_ptr const& to) {
  order_after(to->ref, moved.user->ref);
  moved.user = to;
}

void program::share_with_another_stream(block& shared) {
  actor_ptr const& reader = any_actor();
  order_after(reader->ref, shared.user->ref);
  // Only a stream that is known to be alive has its later work covered.
  bool const tells_first = (reader->owned || reader->ref.is_legacy()) && one_in(2);
  if (tells_first) world_.tested.record_use(shared.memory, reader->ref);
  check(reader->ref, shared.memory, shared.bytes, shared.value);
  if (!tells_first) world_.tested.record_use(shared.memory, reader->ref);
  shared.is_shared = true;
  count(event::operation);
  count(event::record_use);
}

void program::grow(block& grown) {
  std::size_t const bytes = grown.bytes + below(grown.bytes + 1);
  if (bytes > 2 * world_.options.largest_block || grown.is_shared) return;
  stream_ref const stream = grown.user->ref;
  count(event::operation);
  world_.note_freed(grown);  // if it moves, another thread may get its place at once
  auto* const moved = static_cast<char*>(
      world_.tested.share()->grow(stream, grown.memory, grown.bytes, bytes, grown.alignment));
  if (moved != nullptr) {
    if (align_up(bytes, default_alignment) > align_up(grown.bytes, default_alignment)) {
      count(moved == grown.memory ? event::growth_in_place : event::growth_by_moving);
    }
    grown.memory = moved;
    check(stream, moved, std::exchange(grown.bytes, bytes), grown.value);
    write(stream, moved, bytes, grown.value);
  }
  world_.note_live(grown);
}

void program::trade_with_another_thread() {
  if (world_.thread_count == 1) return;
  block given = take_any(blocks_);
  hand_over(given, make_stream(world_.home_device));
  if (std::optional<block> taken = world_.exchange(std::move(given))) {
    count(event::block_from_another_thread);
    blocks_.push_back(std::move(*taken));
  }
}

/// With the other device current, where a default stream is that device's.
void program::work_from_the_other_device() {
  block freed = take_any(blocks_);
  hand_over(freed, make_stream(world_.home_device));
  actor_ptr const user = any_actor();
  scoped_device const elsewhere{1 - world_.home_device};
  count(event::use_from_another_device);
  hand_over(freed, user);
  check_and_release(freed);
  if (std::optional<block> const made = allocate(user, user->ref)) check_and_release(*made);
}

void program::check_refusal(std::size_t bytes) {
  std::size_t const page = world_.options.page_size;
  if (page == 0 || world_.thread_count != 1) return;
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  auto const touch = [&](std::vector<block> const& blocks) {
    for (block const& each : blocks) {
      if (each.tag == asleep_) continue;
      std::size_t const begin = detail::address_of(each.memory);
      spans.emplace_back(align_down(begin, page), align_up(begin + each.bytes, page));
    }
  };
  touch(blocks_);
  touch(made_meanwhile_);
  touch(held_by_dead_graphs_);
  touch(freed_after_invalidation_);
  for (launchable const& each : graphs_) touch(each.held);
  std::ranges::sort(spans);
  std::size_t touched = 0;
  std::size_t reached = 0;
  for (auto const& [begin, end] : spans) {
    touched += std::max(end, reached) - std::max(begin, reached);
    reached = std::max(end, reached);
  }
  if (touched + align_up(bytes, page) <= world_.options.cap) {
    world_.add_fault(absl::StrCat(bytes, " bytes were refused with ", touched, " in pages in use"));
  }
}

}  // namespace millpond::test
