#include "command/study/analysis.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace millpond::command {
namespace {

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

}  // namespace

analysis analyze(loaded_log const& log, std::size_t top) {
  log_script const& script = log.script;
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
    if (next.kind == step_kind::allocate) born[next.slot] = index;
    if (std::size_t const growth = growth_of(next); growth != 0) {
      label_summary& label = found.labels[script.context_of(born[next.slot]).label];
      label.at_end += growth;
      if (index <= script.peak_step) label.at_peak += growth;
    }
    if (next.kind == step_kind::allocate) {
      if (index < script.older_steps) found.older.add(next.bytes);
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

  found.at_peak = survey(log, steps_to_peak(script), top);
  found.at_end = survey(log, script.steps.size(), top);
  if (!script.failures.empty()) found.at_failure = survey(log, script.failures.back().step, top);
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
