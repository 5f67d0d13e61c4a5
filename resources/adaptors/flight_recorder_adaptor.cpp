#include "adaptors/recording_layer.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"
#include "core/format.hpp"
#include "log/recorder/flight_recorder.hpp"
#include "log/writer/log_names.hpp"

#include <millpond/adaptors/flight_recorder_adaptor.hpp>
#include <millpond/core/quoting.hpp>

#include <absl/strings/str_cat.h>

#include <stdexcept>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

void check(flight_recorder_options const& options) {
  static_cast<void>(expand_log_name(options.file, 0));
  if (options.calls == 0 || options.calls > max_recorded_calls) {
    throw std::invalid_argument{absl::StrCat("a flight recorder keeps from 1 to ",
                                             max_recorded_calls, " calls, not ", options.calls)};
  }
  if (options.signal != 0 && options.signal != SIGUSR1 && options.signal != SIGUSR2) {
    throw std::invalid_argument{absl::StrCat(
        "a flight recorder's signal is SIGUSR1, SIGUSR2 or zero, not ", options.signal)};
  }
}

class recorder_layer final : public recording_layer<flight_recorder_layer> {
 public:
  recorder_layer(layer_share below, flight_recorder_options options)
      : recording_layer{std::move(below)},
        options_{std::move(options)},
        recorder_{context(), options_.file, options_.calls, options_.signal} {}

  [[nodiscard]] std::string name() const override {
    flight_recorder_options const usual;
    std::vector<std::string> given;
    if (options_.file != usual.file) given.push_back("file=" + quote_if_needed(options_.file));
    if (options_.calls != usual.calls) given.push_back(absl::StrCat("calls=", options_.calls));
    if (options_.signal != usual.signal) {
      given.emplace_back(options_.signal == SIGUSR1 ? "signal=usr1" : "signal=none");
    }
    return with_options("flight_recorder", given);
  }

  std::string save() override {
    refuse_if_parents(*this);
    return recorder_.save().string();
  }

 private:
  void record(logged_call const& call, failure_details const* failure) noexcept override {
    if (!is_parents(*this)) recorder_.add(call, failure);
  }
  /// Native frames cost several times as much, and add little where there are Python's.
  [[nodiscard]] call_stack caller() const noexcept override {
    call_stack const interpreted = call_stack::capture(call_stack::frames_of::interpreter);
    return interpreted.empty() ? call_stack::capture() : interpreted;
  }

  flight_recorder_options options_;
  flight_recorder recorder_;
};

flight_recorder_options options_in(layer_options const& given) {
  flight_recorder_options options;
  options.file = given.text("file").value_or(options.file);
  options.calls = given.count("calls").value_or(options.calls);
  if (auto const signal = given.text("signal"); signal && signal != "usr2") {
    options.signal = signal == "usr1" ? SIGUSR1 : 0;
  }
  return options;
}

named_layer const named{[] {
  return layer_entry{
      .name = "flight_recorder",
      .summary = "Keeps what is live and the latest calls, and writes a log when a request fails.",
      .options = {{"file", option_kind::text,
                   "The log's name, as for logging. Left out: "
                   "millpond.flight.{pid}.dev{device}.csv."},
                  {"calls", option_kind::count,
                   "How many of the latest calls to keep. Left out: 65536."},
                  {.name = "signal",
                   .kind = option_kind::choice,
                   .help = "The signal that writes a log too. Left out: usr2.",
                   .choices = {"usr1", "usr2", "none"}}},
      .check = [](layer_options const& given) { check(options_in(given)); },
      .make =
          [](layer_request const& request) {
            return flight_recorder_layer::make(request.below, options_in(request));
          }};
}};

}  // namespace

layer_share flight_recorder_layer::make(layer_share upstream, flight_recorder_options options) {
  check(options);
  return layer_share::make<recorder_layer>(std::move(upstream), std::move(options));
}

}  // namespace millpond::detail
