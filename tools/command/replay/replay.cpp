#include "command/replay/replay.hpp"

#include "command/replay/thread_relay.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace millpond::command {
namespace {

constexpr std::size_t steps_between_progress = 16'384;

/// A stack's own log is to hold the replayed calls once, without our frees at the end.
void stop_logging(detail::layer& stack) {
  if (auto* const logging = dynamic_cast<detail::logging_layer*>(&stack)) logging->stop();
  for (detail::layer* const upstream : stack.upstreams()) stop_logging(*upstream);
}

/// One stack's passes.
class trial {
 public:
  trial(stage const& set, replay_plan const& plan, replay_result& result)
      : script_{set.script},
        plan_{plan},
        result_{result},
        stack_{
            detail::make_stack(result.resource, check_description(result.resource), std::nullopt)},
        player_{set, resource_ref{*stack_}} {
    if (set.is_threaded) relay_.emplace(script_, player_);
  }

  void run() {
    play_pass(0);
    stop_logging(*stack_);
    result_.peak_reserved_bytes = stack_->usage().peak_reserved;
    result_.cold_ns_per_call = player_.nanoseconds_per_call();
    result_.retries = player_.retries();

    std::vector<double> times;
    for (std::size_t pass = 1; pass <= plan_.warm_passes && result_.completed(); ++pass) {
      player_.rewind();
      play_pass(pass);
      times.push_back(player_.nanoseconds_per_call());
    }
    std::ranges::sort(times);
    if (result_.completed() && !times.empty()) result_.warm_ns_per_call = times[times.size() / 2];
  }

 private:
  void play_pass(std::size_t pass) {
    std::size_t const total = script_.steps.size();
    auto stops = pass == 0 ? plan_.watch.stops : std::span<std::uint32_t const>{};
    while (player_.done() < total) {
      std::size_t const end = std::min(
          {total, player_.done() + steps_between_progress, stops.empty() ? total : stops.front()});
      if (!play_until(end, pass)) return;
      if (!stops.empty() && stops.front() == end) {
        plan_.watch.look(player_);
        stops = stops.subspan(1);
      }
      if (plan_.progress) {
        plan_.progress(static_cast<double>(pass * total + end) /
                       static_cast<double>((plan_.warm_passes + 1) * total));
      }
    }
  }

  bool play_until(std::size_t end, std::size_t pass) {
    try {
      relay_ ? relay_->play_until(end) : player_.play_until(end);
      return true;
    } catch (out_of_memory const& error) {
      result_.out_of_memory = {script_.line_of(player_.done()), pass, error.what()};
      return false;
    } catch (std::exception const& error) {
      stop_logging(*stack_);
      throw std::runtime_error{absl::StrCat(result_.resource, " refused the call on line ",
                                            script_.line_of(player_.done()), ": ", error.what())};
    }
  }

  log_script const& script_;
  replay_plan const& plan_;
  replay_result& result_;
  detail::layer_share stack_;
  player player_;
  std::optional<thread_relay> relay_;
};

}  // namespace

replay_result replayer::run(std::string const& resource, replay_plan const& plan) const {
  replay_result result{.resource = resource};
  try {
    trial{stage_, plan, result}.run();
  } catch (out_of_memory const& error) {
    result.out_of_memory = {std::nullopt, 0, error.what()};
  }
  return result;
}

}  // namespace millpond::command
