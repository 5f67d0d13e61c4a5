#include "pools/model.hpp"

#include "core/address.hpp"
#include "driver/simulated/controls.hpp"

#include <millpond/core/errors.hpp>

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

namespace millpond::test {
namespace {

constexpr std::size_t actor_count = 8;
constexpr std::size_t most_blocks = 120;
constexpr std::size_t most_graphs = 3;

}  // namespace

model::model(any_resource const& tested, model_options options, std::uint64_t seed)
    : tested_{tested}, options_{std::move(options)}, random_{seed} {
  while (actors_.size() < actor_count) actors_.push_back(make_actor(false));
}

std::vector<std::string> model::run(std::size_t operations) {
  for (std::size_t done = 0; done < operations && faults_.empty(); ++done) {
    step();
    if (done % 64 == 0) options_.validate();
  }
  for (block const& each : blocks_) release(each, each.user->ref);
  for (launchable const& each : graphs_) {
    for (block const& output : each.outputs) release(output, each.launcher->ref);
  }
  graphs_.clear();
  std::ranges::move(take_faults(), std::back_inserter(faults_));
  options_.validate();
  return faults_;
}

std::size_t model::below(std::size_t bound) { return random_() % bound; }

model::actor_ptr model::make_actor(bool can_capture) {
  auto made = std::make_shared<actor>();
  std::size_t const kind = below(can_capture ? 8 : 10);
  if (kind < 4) {
    made->raw = make_raw_stream();
    made->ref = made->raw.get();
  } else if (kind < 8) {
    made->ref = made->owned.emplace(stream_flags::non_blocking);
  } else if (kind == 8) {
    made->ref = stream_ref::per_thread();
  }
  return made;
}

model::actor_ptr model::any_actor() {
  // The first few are busy enough to earn an allowance of unfenced memory.
  return actors_[below(2) == 0 ? below(2) : below(actors_.size())];
}

model::block model::take_any(std::vector<block>& blocks) {
  std::swap(blocks[below(blocks.size())], blocks.back());
  block taken = std::move(blocks.back());
  blocks.pop_back();
  return taken;
}

void model::step() {
  std::size_t const choice = below(1000);
  if (blocks_.empty() || (choice < 440 && blocks_.size() < most_blocks)) {
    actor_ptr const user = any_actor();
    stream_ref const stream = choice < 15 ? stream_ref::none() : user->ref;
    if (auto made = allocate(user, stream, false)) blocks_.push_back(std::move(*made));
  } else if (choice < 820) {
    block freed = take_any(blocks_);
    if (below(3) == 0) hand_over(freed, any_actor());
    check(freed.user->ref, freed.memory, freed.bytes, freed.value);
    bool const synchronously = below(50) == 0;
    if (synchronously) freed.user->ref.synchronize();
    release(freed, synchronously ? stream_ref::none() : freed.user->ref);
  } else if (choice < 860) {
    share_with_another_stream(blocks_[below(blocks_.size())]);
  } else if (choice < 900) {
    grow(blocks_[below(blocks_.size())]);
  } else if (choice < 950) {
    detail::simulated::finish_now({0, any_actor()->ref.get()});
  } else if (choice < 965) {
    std::size_t const replaced = below(20) == 0 ? below(2) : 2 + below(actors_.size() - 2);
    actors_[replaced] = make_actor(false);
  } else if (choice < 972) {
    capture();
  } else if (choice < 997) {
    act_on_graph();
  } else if (choice < 998) {
    tested_.trim();
  } else {
    forget_dead_graphs();
  }
}

std::optional<model::block> model::allocate(actor_ptr const& user, stream_ref stream,
                                            bool in_capture) {
  double const scale = std::uniform_real_distribution{below(2) == 0 ? 0.0 : 0.7, 1.0}(random_);
  auto const bytes =
      static_cast<std::size_t>(std::pow(static_cast<double>(options_.largest_block), scale));
  std::size_t const alignment = below(8) == 0 ? std::size_t{1} << below(22) : default_alignment;
  try {
    block made{static_cast<char*>(tested_.allocate(stream, bytes, alignment)), bytes, alignment,
               static_cast<std::uint8_t>(random_()), user};
    note_live(made);
    write(user->ref, made.memory, bytes, made.value);
    return made;
  } catch (out_of_memory const&) {
    ++refusals_;
    if (!in_capture) check_refusal(bytes);
    return std::nullopt;
  }
}

void model::release(block const& freed, stream_ref stream) {
  live_.erase(freed.memory);
  tested_.deallocate(stream, freed.memory, freed.bytes, freed.alignment);
}

void model::hand_over(block& moved, actor_ptr const& to) {
  order_after(to->ref, moved.user->ref);
  moved.user = to;
}

void model::share_with_another_stream(block& shared) {
  actor_ptr const reader = any_actor();
  order_after(reader->ref, shared.user->ref);
  // Only a stream that is known to be alive has its later work covered.
  bool const tells_first = reader->owned && below(2) == 0;
  if (tells_first) tested_.record_use(shared.memory, reader->ref);
  check(reader->ref, shared.memory, shared.bytes, shared.value);
  if (!tells_first) tested_.record_use(shared.memory, reader->ref);
  shared.is_shared = true;
}

void model::grow(block& grown) {
  std::size_t const bytes = grown.bytes + below(grown.bytes + 1);
  if (bytes > 2 * options_.largest_block || grown.is_shared) return;
  stream_ref const stream = grown.user->ref;
  void* const moved =
      tested_.share()->grow(stream, grown.memory, grown.bytes, bytes, grown.alignment);
  if (moved == nullptr) return;
  live_.erase(grown.memory);
  grown.memory = static_cast<char*>(moved);
  check(stream, grown.memory, std::exchange(grown.bytes, bytes), grown.value);
  note_live(grown);
  write(stream, grown.memory, bytes, grown.value);
}

void model::capture() {
  if (graphs_.size() == most_graphs) return;
  launchable made{.launcher = make_actor(true)};
  actor_ptr const origin = actors_[0]->ref.is_default() ? make_actor(true) : actors_[0];
  std::array const branches{origin, make_actor(true)};

  // The graph reads and frees a block from before it, and reads it again at each launch.
  block input = take_any(blocks_);
  hand_over(input, origin);
  order_after(made.launcher->ref, origin->ref);

  begin_capture(origin->ref);
  check(origin->ref, input.memory, input.bytes, input.value);
  order_after(branches[1]->ref, origin->ref);
  release(input, origin->ref);
  made.held.push_back(input);
  for (std::size_t steps = below(12); steps > 0; --steps) {
    if (!made.outputs.empty() && below(2) == 0) {
      block const freed = take_any(made.outputs);
      check(freed.user->ref, freed.memory, freed.bytes, freed.value);
      release(freed, freed.user->ref);
    } else if (actor_ptr const& on = branches[below(2)]; auto added = allocate(on, on->ref, true)) {
      made.outputs.push_back(*added);
      made.held.push_back(*added);
    }
  }
  order_after(origin->ref, branches[1]->ref);
  made.executable = end_capture(origin->ref);
  for (block& each : made.held) each.user = nullptr;
  for (block& each : made.outputs) each.user = nullptr;
  graphs_.push_back(std::move(made));
}

void model::act_on_graph() {
  if (graphs_.empty()) return;
  std::swap(graphs_[below(graphs_.size())], graphs_.back());
  launchable& chosen = graphs_.back();
  std::size_t const choice = below(5);
  if (choice < 3) {
    launch(chosen.executable, chosen.launcher->ref);
    return;
  }
  while (!chosen.outputs.empty()) release(take_any(chosen.outputs), chosen.launcher->ref);
  if (choice == 3) return;
  std::ranges::move(chosen.held, std::back_inserter(held_by_dead_graphs_));
  graphs_.pop_back();
}

void model::forget_dead_graphs() {
  std::ranges::move(take_faults(), std::back_inserter(faults_));
  held_by_dead_graphs_.clear();
}

void model::note_live(block const& added) {
  auto const [at, is_new] = live_.emplace(added.memory, added.bytes);
  auto const next = std::next(at);
  if (!is_new || (next != live_.end() && added.memory + added.bytes > next->first) ||
      (at != live_.begin() && std::prev(at)->first + std::prev(at)->second > added.memory)) {
    faults_.emplace_back("a new block overlaps a live one");
  }
  if (!is_aligned(detail::address_of(added.memory), added.alignment)) {
    faults_.emplace_back("a block is not aligned");
  }
}

void model::check_refusal(std::size_t bytes) {
  if (options_.page_size == 0) return;
  std::set<std::size_t> pages;
  auto const touch = [&](std::vector<block> const& blocks) {
    for (block const& each : blocks) {
      std::size_t const begin = detail::address_of(each.memory);
      for (std::size_t page = begin / options_.page_size;
           page <= (begin + each.bytes - 1) / options_.page_size; ++page) {
        pages.insert(page);
      }
    }
  };
  touch(blocks_);
  touch(held_by_dead_graphs_);
  for (launchable const& each : graphs_) touch(each.held);
  if ((pages.size() * options_.page_size) + align_up(bytes, options_.page_size) <= options_.cap) {
    faults_.push_back(
        absl::StrCat(bytes, " bytes were refused with ", pages.size(), " pages in use"));
  }
}

}  // namespace millpond::test
