#include "command/study/diagnosis.hpp"

#include "command/output/words.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>
#include <utility>

namespace millpond::command {
namespace {

template <class Test>
std::vector<pile> only(std::vector<pile> piles, Test wanted) {
  std::erase_if(piles, [&](pile const& each) { return !wanted(each.evidence); });
  return piles;
}

std::size_t sum_of(std::vector<pile> const& piles, std::size_t (*part)(pile const&)) {
  std::size_t total = 0;
  for (pile const& each : piles) total += part(each);
  return total;
}
std::size_t least_bytes(pile const& each) { return each.total.bytes; }
std::size_t most_bytes(pile const& each) { return each.total.bytes + each.doubtful_bytes; }

/// How much else had changed by the failure: what the work needed beyond its peak in the first half
/// of the piles' growth, and what could be had before but no longer.
std::size_t other_change(log_script const& script, capacity const& room,
                         std::vector<pile> const& piles) {
  std::size_t const failure = script.failures.back().step;
  std::size_t const first = piles.front().first_step;
  auto const grown =
      static_cast<double>(sum_of(piles, [](pile const& each) { return each.recorded_bytes; }));
  std::size_t live = 0;
  std::size_t usual = 0;  // had the piles been whole already
  for (std::size_t index = 0; index <= std::midpoint(first, failure); ++index) {
    live += growth_of(script.steps[index]);
    if (index < first) continue;
    double const to_come =
        grown * static_cast<double>(failure - index) / static_cast<double>(failure - first + 1);
    usual = std::max(usual, live + static_cast<std::size_t>(to_come));
  }
  return room.need() - std::min(room.need(), usual) + room.earlier_peak() -
         std::min(room.earlier_peak(), room.need());
}

bool is_slight(std::size_t bytes, capacity const& room) { return bytes <= room.need() / 100; }

/// The record ends in the middle of the work, so it cannot show that the work would have failed
/// without the piles, unless this request would have, or they are slight.
bool may_be_to_blame(log_script const& script, capacity const& room,
                     std::vector<pile> const& piles) {
  std::size_t const bytes = sum_of(piles, most_bytes);
  if (bytes == 0 || room.need() > room.at_most() + bytes) return false;
  // Growth does not explain why less could be had than before.
  if (room.earlier_peak() > room.at_most()) return false;
  if (piles.front().evidence == pile_evidence::few_rounds &&
      room.earlier_peak() > room.need() + room.need() / 8) {
    return false;
  }
  bool const would_make_room = room.need() > room.at_most() || bytes >= room.request() / 2;
  return other_change(script, room, piles) < 2 * bytes ||
         (would_make_room && !is_slight(bytes, room));
}

/// Piles are the cause if the request would have fitted without them, and they far outweigh all
/// else that had changed.
verdict judge(loaded_log const& log, capacity const& room, std::vector<pile> const& found) {
  auto const strong = only(found, [](auto evidence) { return evidence == pile_evidence::strong; });
  if (std::size_t const bytes = sum_of(strong, least_bytes);
      !is_slight(bytes, room) && room.need() <= room.at_least() + bytes &&
      other_change(log.script, room, strong) <= bytes / 2) {
    return {failure_cause::leak,
            absl::StrCat(describe_piles(log, strong), " Without them the request of ",
                         format_bytes(room.request()), " would have fitted.")};
  }

  verdict plain = room.judge();
  auto const suspects =
      only(found, [](auto evidence) { return evidence != pile_evidence::no_frees; });
  if (may_be_to_blame(log.script, room, suspects)) {
    char const* doubt =
        " More than that had changed, so the record does not show that they are the cause. Record "
        "a run with inputs of one size, alone on its device. ";
    if (suspects.front().evidence == pile_evidence::little_work) {
      doubt =
          " Little else came and went meanwhile, so they may be a leak or what one pass needs. "
          "Record a run with smaller inputs, which finishes several steps. ";
    } else if (suspects.front().evidence == pile_evidence::few_rounds ||
               suspects.front().doubtful_bytes != 0) {
      doubt =
          " The record shows too little of their growth to tell whether they are a leak. Record "
          "more steps, from the program's start. ";
    }
    return {failure_cause::unknown,
            absl::StrCat(describe_piles(log, suspects), doubt, plain.explanation)};
  }

  auto const steady =
      only(found, [](auto evidence) { return evidence != pile_evidence::few_rounds; });
  if (!steady.empty()) absl::StrAppend(&plain.explanation, " ", describe_piles(log, steady));
  return plain;
}

/// Frees that follow the last allocation are the program's clean-up.
std::size_t end_of_work(log_script const& script) {
  auto const backwards = script.steps | std::views::reverse;
  return static_cast<std::size_t>(std::distance(
      std::ranges::find_if(backwards, [](step next) { return next.kind == step_kind::allocate; }),
      backwards.end()));
}

}  // namespace

health diagnose(loaded_log const& log, std::optional<std::size_t> device_memory) {
  log_script const& script = log.script;
  if (script.failures.empty()) {
    for (std::size_t const done : {end_of_work(script), steps_to_peak(script)}) {
      auto piles = only(find_piles(log, done),
                        [](auto evidence) { return evidence == pile_evidence::strong; });
      if (!piles.empty()) return {std::nullopt, std::move(piles)};
    }
    return {};
  }
  detail::script_failure const& last = script.failures.back();
  capacity const room{script, device_memory};
  std::vector<pile> const piles = find_piles(log, last.step);
  verdict found = judge(log, room, piles);
  if (script.older_steps != 0 && found.cause != failure_cause::leak &&
      found.cause != failure_cause::unknown) {
    found.explanation += " The record starts late, so it does not show how its older blocks came.";
  }
  return {diagnosis{found.cause, std::move(found.explanation), last.step, room.request(), last.live,
                    end_of_work(script) <= last.step},
          only(piles, [](auto evidence) { return evidence != pile_evidence::few_rounds; })};
}

std::string describe_piles(loaded_log const& log, std::vector<pile> const& piles) {
  std::size_t const example = piles.front().example_step;
  site_table::site const& site = log.sites[log.site_of(example)];
  std::string origin;
  if (!site.name.empty()) {
    origin = absl::StrCat(piles.size() > 1 ? ", the largest part" : ",",
                          site.frame ? " at " : " under the label ", site.name);
  }
  return absl::StrCat(
      "About ", format_bytes(sum_of(piles, least_bytes)), " in ",
      counted(sum_of(piles, [](pile const& each) { return each.total.count; }), "block"),
      " piled up", origin, " (one is on line ", log.script.line_of(example), " of the log).");
}

}  // namespace millpond::command
