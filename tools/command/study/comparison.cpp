#include "command/study/comparison.hpp"

#include "command/reader/call_site.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <string_view>
#include <utility>

namespace millpond::command {
namespace {

using site_list = std::vector<site_profile const*>;
using site_pair = std::pair<site_profile const*, site_profile const*>;

std::string scope_of(stack_frame const& frame) {
  return detail::short_file(frame) + " " + detail::short_function(frame);
}

/// Zero if they are taken for different sites.
int likeness(site_profile const& one, site_profile const& other) {
  int const alike = (one.first_size == other.first_size ? 4 : 0) +
                    (one.allocations == other.allocations ? 2 : 0) +
                    (one.line == other.line ? 1 : 0);
  if (one.library == other.library) return alike + 5;
  return alike > 2 || one.line == other.line ? alike : 0;
}

/// Pairs the sites of one function in the order of their lines, as a diff of its text would, so
/// that lines may shift. A site with no match is paired with null.
std::vector<site_pair> align(site_list const& before, site_list const& after) {
  constexpr std::size_t largest_table = 4'000'000;
  bool const is_searched = before.size() * after.size() <= largest_table;
  std::size_t const width = after.size() + 1;
  std::vector<int> scores(is_searched ? (before.size() + 1) * width : 0);
  auto const score = [&](std::size_t left, std::size_t right) -> int& {
    return scores[left * width + right];
  };
  for (std::size_t left = before.size(); is_searched && left-- > 0;) {
    for (std::size_t right = after.size(); right-- > 0;) {
      score(left, right) =
          std::max({score(left + 1, right), score(left, right + 1),
                    score(left + 1, right + 1) + likeness(*before[left], *after[right])});
    }
  }
  std::vector<site_pair> pairs;
  for (std::size_t left = 0, right = 0; left < before.size() || right < after.size();) {
    bool takes_left = left < before.size();
    bool takes_right = right < after.size();
    if (takes_left && takes_right) {
      takes_left = is_searched ? score(left, right) != score(left, right + 1)
                               : before[left]->line <= after[right]->line;
      takes_right = !takes_left || (is_searched ? score(left, right) != score(left + 1, right)
                                                : before[left]->line == after[right]->line);
    }
    pairs.emplace_back(takes_left ? before[left++] : nullptr,
                       takes_right ? after[right++] : nullptr);
  }
  return pairs;
}

}  // namespace

peak_profile profile_peak(loaded_log const& log) {
  log_script const& script = log.script;
  peak_profile found{log.name, script.peak_live_bytes, std::vector<site_profile>(log.sites.size())};
  for (std::size_t index = 0; index < script.steps.size(); ++index) {
    if (script.steps[index].kind != step_kind::allocate) continue;
    auto const& [number, library] = log.sites.of(script.origins[index]);
    site_profile& site = found.sites[number];
    if (site.allocations++ != 0) continue;
    site.first_size = script.steps[index].bytes;
    site.scope = site.name = log.sites[number].name;
    if (library) site.library = scope_of(script.call_stacks.frame(*library));
    if (auto const own = log.sites[number].frame) {
      stack_frame const& frame = script.call_stacks.frame(*own);
      site.scope = scope_of(frame) + site.name.substr(detail::describe(frame).size());
      site.line = frame.line > 0 ? static_cast<std::size_t>(frame.line) : frame.offset;
    }
  }
  constexpr std::size_t most_groups = 100'000;
  for (holder const& group : survey(log, steps_to_peak(script), most_groups).largest) {
    if (std::uint32_t const number = log.site_of(group.first_step); number != site_table::unnamed) {
      found.sites[number].at_peak = group.total;
    } else {
      std::size_t const size = script.steps[group.first_step].bytes;
      found.sites.push_back({.name = "blocks of " + format_bytes(size),
                             .scope = "size " + std::to_string(size),
                             .at_peak = group.total});
    }
  }
  return found;
}

comparison compare(peak_profile const& before, peak_profile const& after, std::size_t top) {
  std::map<std::string_view, std::array<site_list, 2>> by_scope;
  for (site_profile const& site : before.sites) by_scope[site.scope][0].push_back(&site);
  for (site_profile const& site : after.sites) by_scope[site.scope][1].push_back(&site);

  comparison found{before.log, after.log, before.peak_bytes, after.peak_bytes};
  for (auto& [scope, sides] : by_scope) {
    for (site_list& side : sides) std::ranges::stable_sort(side, {}, &site_profile::line);
    for (auto const& [old_site, new_site] : align(sides[0], sides[1])) {
      site_change change;
      if (old_site != nullptr)
        change = {.before_name = old_site->name, .before = old_site->at_peak};
      if (new_site != nullptr) {
        change.after_name = new_site->name;
        change.after = new_site->at_peak;
      }
      if (change.bytes() != 0) found.largest.push_back(std::move(change));
    }
  }
  found.change_count = found.largest.size();
  keep_largest(found.largest, top, [](site_change const& each) {
    return std::pair{std::abs(each.bytes()), each.bytes()};
  });
  return found;
}

}  // namespace millpond::command
