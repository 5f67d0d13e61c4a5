#include "command/study/diagnosis.hpp"

#include "command/output/words.hpp"
#include "command/study/analysis.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace millpond::command {
namespace {

struct verdict {
  char const* cause;
  std::string explanation;
};

struct leak {
  tally total;
  std::size_t example_step = 0;  // of the label that holds most
};

/// Blocks that are never freed, and that pile up all through a log in which others come and go.
/// The first stretch is left out: there a program makes what it means to keep.
std::optional<leak> find_leak(log_script const& script, std::size_t failure) {
  constexpr std::size_t stretches = 8;
  auto const stretch_of = [&](std::size_t index) { return index * stretches / failure; };
  std::array<bool, stretches> has_free{};
  std::array<bool, stretches> has_kept{};
  for (std::size_t index = 0; index < failure; ++index) {
    if (script.steps[index].kind == step_kind::free) has_free[stretch_of(index)] = true;
  }
  leak found;
  std::vector<std::size_t> by_label(script.labels.size());
  std::size_t most = 0;
  for (std::uint32_t const born : live_after(script, script.steps.size())) {
    // The last stretch holds what the failing work itself had made.
    if (born >= failure || stretch_of(born) == 0 || stretch_of(born) == stretches - 1) continue;
    has_kept[stretch_of(born)] = true;
    found.total.add(script.steps[born].bytes);
    std::size_t const held = by_label[script.context_of(born).label] += script.steps[born].bytes;
    if (held > most) found.example_step = born;
    most = std::max(most, held);
  }
  bool const is_steady =
      std::ranges::count(has_kept, true) >= 5 && std::ranges::count(has_free, true) >= 6;
  return is_steady ? std::optional{found} : std::nullopt;
}

/// How many distinct addresses the log had used by then: for a pool, no more than it held.
std::size_t bytes_touched(log_script const& script, std::size_t done) {
  std::map<detail::address, detail::address> ranges;  // from each end to its beginning
  auto logged = script.addresses.begin();
  std::size_t total = 0;
  for (std::size_t index = 0; index < done; ++index) {
    if (script.steps[index].kind != step_kind::allocate) continue;
    detail::address begin = *logged++;
    detail::address end = begin + align_up(script.steps[index].bytes, default_alignment);
    auto next = ranges.lower_bound(begin);
    if (next != ranges.end() && next->second <= begin && next->first >= end) continue;
    for (; next != ranges.end() && next->second <= end; next = ranges.erase(next)) {
      begin = std::min(begin, next->second);
      end = std::max(end, next->first);
      total -= next->first - next->second;
    }
    ranges.emplace(end, begin);
    total += end - begin;
  }
  return total;
}

class inquiry {
 public:
  inquiry(log_script const& script, assumed_device device)
      : script_{script},
        failure_{script.failures.back()},
        facts_{failure_.facts},
        request_{script.steps[failure_.step].bytes},
        need_{failure_.live + std::min(request_, max_request)},
        held_{std::max(facts_.reserved.value_or(0), failure_.live)},
        total_{facts_.device_total},
        assumed_{device} {
    if (!total_ && device.is_certain) total_ = device.memory;
    if (facts_.device_free) room_ = held_ + *facts_.device_free;
  }

  [[nodiscard]] verdict judge() const {
    if (auto const leaked = judge_leak()) return *leaked;
    if (total_ && need_ > *total_) return true_need(*total_);
    if (room_ && need_ > *room_) return judge_full_device();
    if (facts_.cap && need_ > *facts_.cap) {
      return {"limit", absl::StrCat(need(), ", which is more than the stack's limit of ",
                                    format_bytes(*facts_.cap),
                                    room_ ? absl::StrCat(", though the device had ",
                                                         format_bytes(*facts_.device_free), " free")
                                          : "",
                                    ". Raise the limit.")};
    }
    if (room_ || facts_.cap)
      return fragmentation(std::min(room_.value_or(max_request), facts_.cap.value_or(max_request)));
    return judge_without_facts();
  }

 private:
  [[nodiscard]] std::string need() const {
    return absl::StrCat("The request of ", format_bytes(request_), " and the ",
                        format_bytes(failure_.live), " that were live come to ",
                        format_bytes(need_));
  }

  /// Only a leak without which the request would have fitted is the cause.
  [[nodiscard]] std::optional<verdict> judge_leak() const {
    std::optional<leak> const found = find_leak(script_, failure_.step);
    if (!found || found->total.bytes < failure_.live / 10) return std::nullopt;
    std::size_t const room =
        std::min({room_.value_or(max_request), facts_.cap.value_or(max_request),
                  total_.value_or(max_request)});
    bool const is_to_blame = room == max_request
                                 ? found->total.bytes >= request_
                                 : need_ > room && need_ - found->total.bytes <= room;
    if (!is_to_blame) return std::nullopt;
    std::string const& label = script_.labels[script_.context_of(found->example_step).label];
    return verdict{"leak",
                   absl::StrCat("At least ", format_bytes(found->total.bytes), " in ",
                                counted(found->total.count, "block"),
                                " piled up through the run and were never freed",
                                label.empty() ? "" : ", most of it under the label " + label,
                                " (one is on line ", script_.line_of(found->example_step),
                                "). Without them the request of ", format_bytes(request_),
                                " would have fitted.")};
  }

  [[nodiscard]] verdict judge_full_device() const {
    // Every process pays for its CUDA context, so that is not counted as another program's memory.
    constexpr std::size_t context_share = 50;
    if (!total_ || *total_ < *room_ + *total_ / context_share) return true_need(*room_);
    return {"outside",
            absl::StrCat(need(), ", which would fit in the device's ", format_bytes(*total_),
                         ", but ", format_bytes(*total_ - *room_),
                         " were in use outside the stack, by other allocators or processes.")};
  }

  [[nodiscard]] verdict judge_without_facts() const {
    if (!total_ && need_ > assumed_.memory) return true_need(assumed_.memory);
    std::size_t const touched = bytes_touched(script_, failure_.step);
    if (touched >= need_) return fragmentation(std::min(touched, total_.value_or(touched)));
    return {
        "unknown",
        absl::StrCat(
            need(),
            total_ ? absl::StrCat(", which would fit in ", format_bytes(*total_),
                                  ": a limit, or memory used outside the stack, was in the way. ")
                   : ". Give the size of the program's device with --device-memory. ",
            "A log from millpond's logging adaptor holds the cap and the device's free memory, "
            "which settle it.")};
  }

  [[nodiscard]] verdict true_need(std::size_t available) const {
    return {"need", absl::StrCat(need(), ", and the device offers ", format_bytes(available),
                                 ". No stack can make that fit.")};
  }
  [[nodiscard]] verdict fragmentation(std::size_t available) const {
    return {"fragmentation", absl::StrCat(need(), ", and the stack had ", format_bytes(available),
                                          " to work with, but not in one piece.")};
  }

  log_script const& script_;
  detail::script_failure const& failure_;
  detail::failure_facts const& facts_;
  std::size_t request_;
  std::size_t need_;
  std::size_t held_;
  std::optional<std::size_t> total_;
  std::optional<std::size_t> room_;  // what the stack held and what the device had left
  assumed_device assumed_;
};

}  // namespace

std::optional<diagnosis> diagnose(log_script const& script, assumed_device device) {
  if (script.failures.empty()) return std::nullopt;
  detail::script_failure const& last = script.failures.back();
  verdict found = inquiry{script, device}.judge();
  if (script.oddities.unmatched_frees.count != 0) {
    found.explanation += " The log started late, so more may have been live than it shows.";
  }
  bool const ends_the_log = std::none_of(
      script.steps.begin() + static_cast<std::ptrdiff_t>(last.step), script.steps.end(),
      [](step const& next) { return next.kind == step_kind::allocate; });
  return diagnosis{found.cause,
                   std::move(found.explanation),
                   script.line_of(last.step),
                   script.steps[last.step].bytes,
                   last.live,
                   ends_the_log};
}

}  // namespace millpond::command
