#include "command/study/live_set.hpp"

#include <map>
#include <span>
#include <utility>

namespace millpond::command {
namespace {

/// The key of a block's group, and the step that allocated it.
using keyed_block = std::pair<std::uint64_t, std::uint32_t>;

holder sum_up(loaded_log const& log, std::span<keyed_block const> blocks) {
  constexpr std::size_t most_libraries = 3;
  log_script const& script = log.script;
  std::size_t const first = blocks.front().second;
  holder group{.first_step = first, .largest_step = first};
  std::map<std::uint32_t, tally> by_library;
  for (auto const& [key, born] : blocks) {
    step const block = script.steps[born];
    group.total.add(block.bytes);
    if (block.bytes > script.steps[group.largest_step].bytes) group.largest_step = born;
    group.has_one_size &= block.bytes == script.steps[first].bytes;
    group.has_one_stream &= block.stream == script.steps[first].stream;
    group.has_one_label &= script.context_of(born).label == script.context_of(first).label;
    if (auto const frame = log.sites.of(script.origins[born]).library_frame)
      by_library[*frame].add(block.bytes);
  }
  for (auto const& [frame, total] : by_library) group.libraries.push_back({frame, total});
  keep_largest(group.libraries, most_libraries,
               [](library_share const& each) { return std::pair{each.total.bytes, ~each.frame}; });
  return group;
}

}  // namespace

live_set survey(loaded_log const& log, std::size_t done, std::size_t top) {
  // A sort, since a table of the groups could outgrow the log itself.
  std::vector<std::uint32_t> const live = live_after(log.script, done);
  std::vector<keyed_block> blocks;
  blocks.reserve(live.size());
  for (std::uint32_t const born : live) {
    std::uint32_t const site = log.site_of(born);
    blocks.emplace_back(
        site != site_table::unnamed ? max_request + site : log.script.steps[born].bytes, born);
  }
  std::ranges::sort(blocks);

  auto const rank = [](holder const& each) {
    return std::pair{each.total.bytes, ~each.first_step};
  };
  live_set found;
  for (auto begin = blocks.begin(); begin != blocks.end(); ++found.holder_count) {
    auto const end = std::find_if(begin, blocks.end(),
                                  [&](auto const& block) { return block.first != begin->first; });
    if (found.largest.size() > 2 * top) keep_largest(found.largest, top, rank);
    found.total.bytes += found.largest.emplace_back(sum_up(log, {begin, end})).total.bytes;
    begin = end;
  }
  found.total.count = blocks.size();
  keep_largest(found.largest, top, rank);
  return found;
}

}  // namespace millpond::command
