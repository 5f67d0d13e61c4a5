#include "command/report/charts.hpp"

#include "command/output/progress_bar.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <queue>
#include <utility>

namespace millpond::command {
namespace {

void choose_samples(log_script const& script, charts& found) {
  constexpr std::size_t stretches = 4000;
  std::size_t const total = script.steps.size();
  std::size_t const length = total / stretches + 1;
  std::size_t live = 0;
  for (std::size_t begin = 0; begin < total; begin += length) {
    using point = std::pair<std::size_t, std::size_t>;  // steps done, live bytes
    point low{0, max_request * 2};
    point high{0, 0};
    std::size_t const end = std::min(begin + length, total);
    for (std::size_t index = begin; index < end; ++index) {
      live += growth_of(script.steps[index]);
      if (live < low.second) low = {index + 1, live};
      if (live > high.second || index == begin) high = {index + 1, live};
    }
    for (point const& kept : {std::min(low, high), std::max(low, high), point{end, live}}) {
      if (!found.samples.empty() && found.samples.back() == kept.first) continue;
      found.samples.push_back(static_cast<std::uint32_t>(kept.first));
      found.live.push_back(kept.second);
    }
  }
}

/// By area, where a block that lives across the edge of a column of pixels fills that column. So a
/// map of some of a long log's blocks still shows how full memory was at each moment.
std::vector<mapped_block> choose_blocks(log_script const& script, std::size_t most) {
  constexpr std::size_t columns = 500;
  std::size_t const column = script.steps.size() / columns + 1;
  struct candidate {
    double area;
    mapped_block block;
    bool operator>(candidate const& other) const noexcept { return area > other.area; }
  };
  std::priority_queue<candidate, std::vector<candidate>, std::greater<>> kept;
  auto const offer = [&](mapped_block block) {
    std::size_t const width = std::max<std::size_t>(
        block.died - block.born, block.born / column != block.died / column ? column : 0);
    double const area =
        static_cast<double>(script.steps[block.born].bytes) * static_cast<double>(width);
    if (kept.size() == most && area <= kept.top().area) return;
    if (kept.size() == most) kept.pop();
    kept.push({area, block});
  };

  auto const total = static_cast<std::uint32_t>(script.steps.size());
  std::vector<mapped_block> open(script.slots);
  auto logged = script.addresses.begin();
  for (std::uint32_t index = 0; index < total; ++index) {
    step const next = script.steps[index];
    if (next.kind == step_kind::allocate) open[next.slot] = {index, total, *logged++};
    if (next.kind != step_kind::free) continue;
    open[next.slot].died = index;
    offer(open[next.slot]);
  }
  for (mapped_block const& block : open) {
    if (block.died == total) offer(block);
  }

  std::vector<mapped_block> blocks;
  for (; !kept.empty(); kept.pop()) blocks.push_back(kept.top().block);
  std::ranges::sort(blocks, {}, &mapped_block::born);
  return blocks;
}

}  // namespace

charts chart(log_script const& script, std::vector<std::string> const& stacks) {
  // About 6 MB of the page: a block takes up to 80 characters, and 16 more for each stack.
  std::size_t const most_blocks = 6'000'000 / (80 + 16 * stacks.size());
  charts found;
  choose_samples(script, found);
  found.blocks = choose_blocks(script, most_blocks);

  std::vector<std::uint32_t> births;
  births.reserve(found.blocks.size());
  for (mapped_block const& block : found.blocks) births.push_back(block.born + 1);
  std::vector<std::uint32_t> stops;
  std::ranges::set_union(found.samples, births, std::back_inserter(stops));

  replayer const replays{script, false};
  progress_bar bar{"replaying"};
  for (std::string const& resource : stacks) {
    charted_stack stack;
    auto const look = [&](player const& calls) {
      std::size_t const sample = stack.reserved.size();
      std::size_t const block = stack.addresses.size();
      if (sample < found.samples.size() && found.samples[sample] == calls.done()) {
        stack.reserved.push_back(calls.usage().reserved);
      }
      if (block < births.size() && births[block] == calls.done()) {
        stack.addresses.push_back(
            detail::address_of(calls.block(script.steps[calls.done() - 1].slot)));
      }
    };
    auto const progress = [&](double done) {
      bar.show((static_cast<double>(found.stacks.size()) + done) /
               static_cast<double>(stacks.size()));
    };
    stack.result = replays.run(resource, {0, progress, {stops, look}});
    found.stacks.push_back(std::move(stack));
  }
  return found;
}

}  // namespace millpond::command
