#include "command/study/tuning.hpp"

#include "command/output/progress_bar.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace millpond::command {
namespace {

constexpr char const* size_mark = "{size}";

std::string with_size(std::string const& pattern, std::size_t bytes) {
  return absl::StrReplaceAll(pattern, {{size_mark, memory_amount{bytes}.describe()}});
}

bool has_size(std::string const& pattern) { return pattern.find(size_mark) != std::string::npos; }

std::string add_size(std::string const& stack) {
  std::vector<std::string> layers = absl::StrSplit(stack, '|');
  for (std::string& layer : layers | std::views::reverse) {
    std::string const name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(layer));
    if (name == "pool" || name == "arena") {
      layer.insert(absl::StripTrailingAsciiWhitespace(layer).size(),
                   name == "pool" ? "(max={size})" : "({size})");
      break;
    }
  }
  return absl::StrJoin(layers, "|");
}

class tuner {
 public:
  tuner(log_script const& script, std::size_t needed, std::size_t ceiling, bool serves_last_request)
      : replayer_{script, false},
        needed_{needed},
        grain_{needed >= 256_MiB ? 1_MiB : 64_KiB},
        most_{std::max(align_down(ceiling, grain_), grain_)},
        most_reserved_{ceiling < available_device_memory().total ? ceiling : max_request},
        last_request_{serves_last_request ? std::optional{script.failures.size() - 1}
                                          : std::nullopt} {}

  /// `share` is the stack's part of the progress bar: where it begins, and how long it is.
  tuned_stack search(std::string const& pattern, std::pair<double, double> share) {
    share_ = share;
    attempts_ = 0;
    tuned_stack found{pattern, std::nullopt, {}};
    if (!has_size(pattern)) {
      found.at_least = attempt(pattern);
      if (suffices(found.at_least)) found.least_bytes = found.at_least.peak_reserved_bytes;
      return found;
    }
    // An exponential search up from the live bytes, then a bisection to within 0.2%.
    std::size_t too_small =
        align_down(std::max<std::size_t>(std::min(needed_, most_), 1) - 1, grain_);
    for (std::size_t stride = align_up(needed_ / 64 + 1, grain_); !found.least_bytes; stride *= 2) {
      std::size_t const size = std::min(too_small + stride, most_);
      if (!try_size(size, found)) {
        if (size == most_) return found;
        too_small = size;
      }
    }
    while (*found.least_bytes - too_small > std::max(grain_, needed_ / 512)) {
      std::size_t const size = align_down(too_small + (*found.least_bytes - too_small) / 2, grain_);
      if (!try_size(size, found)) too_small = size;
    }
    return found;
  }

  /// The fastest of the stacks within 10% of the smallest, each given 5% of headroom where it fits.
  std::optional<replay_result> recommend(std::vector<tuned_stack> const& stacks) {
    std::size_t leanest = max_request;
    for (tuned_stack const& each : stacks)
      leanest = std::min(leanest, each.least_bytes.value_or(leanest));
    std::optional<replay_result> best;
    for (tuned_stack const& each : stacks) {
      if (!each.least_bytes || *each.least_bytes > leanest + leanest / 10) continue;
      std::size_t const size =
          std::min(align_up(*each.least_bytes + *each.least_bytes / 20, 2_MiB), most_);
      replay_result roomy =
          has_size(each.pattern) ? attempt(with_size(each.pattern, size), 3) : each.at_least;
      if (!suffices(roomy)) roomy = each.at_least;
      // Timings are noisy, so a later stack must be clearly faster.
      if (!best || *roomy.warm_ns_per_call < *best->warm_ns_per_call / 2) best = std::move(roomy);
    }
    return best;
  }

 private:
  bool try_size(std::size_t size, tuned_stack& found) {
    replay_result result = attempt(with_size(found.pattern, size));
    bool const is_enough = suffices(result);
    if (is_enough || !found.least_bytes) found.at_least = std::move(result);
    if (is_enough) found.least_bytes = size;
    return is_enough;
  }

  replay_result attempt(std::string const& stack, std::size_t warm_passes = 1) {
    constexpr double usual_attempts = 8;
    double const before = attempts_++;
    return replayer_.run(
        stack, {warm_passes,
                [&](double done) {
                  bar_.show(share_.first +
                            share_.second * std::min((before + done) / usual_attempts, 1.0));
                },
                {}});
  }

  [[nodiscard]] bool suffices(replay_result const& result) const {
    return result.completed() && result.peak_reserved_bytes <= most_reserved_ &&
           (!last_request_ || result.retries[*last_request_]);
  }

  replayer replayer_;
  std::size_t needed_;
  std::size_t grain_;
  std::size_t most_;
  std::size_t most_reserved_;  // for where the device in use is larger than the log's
  std::optional<std::size_t> last_request_;
  progress_bar bar_{"tuning"};
  std::pair<double, double> share_;
  int attempts_ = 0;
};

}  // namespace

std::vector<std::string> tuning_patterns(std::vector<std::string> stacks) {
  for (std::string& stack : stacks) {
    if (!has_size(stack)) stack = add_size(stack);
    check_description(with_size(stack, 1_GiB));
  }
  return stacks;
}

bool tuning::has_fitting_stack() const noexcept {
  return std::ranges::any_of(stacks, [](auto const& each) { return each.least_bytes.has_value(); });
}

std::optional<std::size_t> logged_device_memory(log_script const& script) {
  if (script.failures.empty()) return std::nullopt;
  capacity const room{script, std::nullopt};
  std::optional<std::size_t> const memory =
      room.device_total() ? room.device_total() : room.offered();
  // More than the device has can be live in managed memory.
  bool const is_bound =
      memory >= std::max<std::size_t>(script.peak_live_bytes, 1) && memory <= 64_TiB;
  return is_bound ? memory : std::nullopt;
}

tuning tune(loaded_log const& log, std::vector<std::string> patterns,
            std::optional<std::size_t> given_memory) {
  if (patterns.empty()) {
    patterns = tuning_patterns({"pool", "pool | cuda", "arena", "binning | pool"});
    if (!device_is_simulated()) patterns.emplace_back("async");  // only a GPU shows what it holds
  }
  log_script const& script = log.script;
  std::optional<std::size_t> const logged =
      given_memory ? std::nullopt : logged_device_memory(script);
  tuning found{.needed_bytes = script.peak_live_bytes,
               .ceiling = std::min(available_device_memory().total, logged.value_or(max_request)),
               .lacks_device_memory = !given_memory && !logged,
               .diagnosed = diagnose(log, given_memory)};
  bool const ends_in_failure = found.diagnosed.failure && found.diagnosed.failure->ends_the_log;
  bool serves_last_request = false;
  if (ends_in_failure) {
    capacity const room{script, given_memory};
    std::size_t const offered =
        std::min(found.ceiling, given_memory ? max_request : room.offered().value_or(max_request));
    serves_last_request = std::max(room.need(), script.peak_live_bytes) <= offered;
    if (serves_last_request) {
      found.needed_bytes = std::max(found.needed_bytes, room.need());
      found.ceiling = offered;
    }
  }
  tuner search{script, found.needed_bytes, found.ceiling, serves_last_request};
  double const share = 1 / static_cast<double>(patterns.size());
  for (std::string const& pattern : patterns) {
    found.stacks.push_back(
        search.search(pattern, {share * static_cast<double>(found.stacks.size()), share}));
  }
  if (serves_last_request || !ends_in_failure) found.recommended = search.recommend(found.stacks);
  return found;
}

}  // namespace millpond::command
