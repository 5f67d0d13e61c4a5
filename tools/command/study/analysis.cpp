#include "command/study/analysis.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>
#include <utility>

namespace millpond::command {
namespace {

template <class Item, class Key>
void keep_largest(std::vector<Item>& items, std::size_t top, Key key) {
  auto const end = items.begin() + static_cast<std::ptrdiff_t>(std::min(top, items.size()));
  std::ranges::partial_sort(items, end, std::greater{}, key);
  items.erase(end, items.end());
}

std::vector<histogram_bin> make_bins(std::size_t count, std::uint64_t ratio) {
  std::vector<histogram_bin> bins{{1, {}}};
  while (bins.size() < count) bins.push_back({bins.back().up_to * ratio, {}});
  return bins;
}

void trim_ends(std::vector<histogram_bin>& bins) {
  while (!bins.empty() && bins.back().total.count == 0) bins.pop_back();
  bins.erase(bins.begin(),
             std::ranges::find_if(bins, [](auto const& bin) { return bin.total.count != 0; }));
}

live_set survey(log_script const& script, std::size_t done, std::size_t top,
                std::vector<label_summary>& labels, std::size_t label_summary::* column) {
  // Sorting needs four bytes a block, where a table of the groups could outgrow the log itself.
  auto const group_of = [&](std::size_t born) {
    return std::tuple<std::size_t, std::uint32_t, std::uint32_t>{
        script.steps[born].bytes, script.context_of(born).label, script.steps[born].stream};
  };
  std::vector<std::uint32_t> blocks = live_after(script, done);
  std::ranges::stable_sort(blocks, {}, group_of);

  auto const rank = [](holder const& each) {
    return std::pair{each.total.bytes, ~each.first_step};
  };
  live_set found;
  for (std::uint32_t const born : blocks) {
    if (found.largest.empty() || group_of(born) != group_of(found.largest.back().first_step)) {
      if (found.largest.size() > 2 * top) keep_largest(found.largest, top, rank);
      found.largest.push_back({{}, born});
      ++found.holder_count;
    }
    std::size_t const bytes = script.steps[born].bytes;
    found.largest.back().total.add(bytes);
    found.total.add(bytes);
    labels[script.context_of(born).label].*column += bytes;
  }
  keep_largest(found.largest, top, rank);
  return found;
}

}  // namespace

analysis analyze(log_script const& script, std::size_t top) {
  analysis found;
  found.sizes = make_bins(std::bit_width(max_request), 2);
  found.lifetimes = make_bins(14, 10);
  while (found.streams.size() < script.streams.size())
    found.streams.push_back({.stream = found.streams.size()});
  while (found.labels.size() < script.labels.size())
    found.labels.push_back({.label = found.labels.size()});

  std::vector<std::uint32_t> born(script.slots);
  for (std::uint32_t index = 0; index < script.steps.size(); ++index) {
    step const next = script.steps[index];
    stream_summary& stream = found.streams[next.stream];
    if (next.kind == step_kind::allocate) {
      born[next.slot] = index;
      found.allocated.add(next.bytes);
      found.sizes[std::bit_width(next.bytes - 1)].total.add(next.bytes);
      found.labels[script.context_of(index).label].allocated.add(next.bytes);
      stream.allocated.add(next.bytes);
    } else if (next.kind == step_kind::free) {
      std::uint64_t const lived =
          script.origins[index].microseconds - script.origins[born[next.slot]].microseconds;
      std::ranges::lower_bound(found.lifetimes, lived, {}, &histogram_bin::up_to)
          ->total.add(next.bytes);
      ++found.frees;
      ++stream.frees;
      if (script.steps[born[next.slot]].stream != next.stream) ++stream.foreign_frees;
    }
  }

  std::size_t const until_peak = script.peak_live_bytes != 0 ? script.peak_step + 1 : 0;
  found.at_peak = survey(script, until_peak, top, found.labels, &label_summary::at_peak);
  found.at_end = survey(script, script.steps.size(), top, found.labels, &label_summary::at_end);
  trim_ends(found.sizes);
  trim_ends(found.lifetimes);
  if (found.labels.size() == 1) found.labels.clear();
  std::erase_if(found.labels, [](auto const& each) { return each.allocated.count == 0; });
  keep_largest(found.streams, top,
               [](auto const& each) { return std::pair{each.allocated.bytes, ~each.stream}; });
  keep_largest(found.labels, top, [](auto const& each) {
    return std::tuple{each.at_peak, each.allocated.bytes, ~each.label};
  });
  return found;
}

}  // namespace millpond::command
