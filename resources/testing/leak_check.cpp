#include "adaptors/live_layers.hpp"
#include "core/immortal.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "diagnostics/symbolizer.hpp"
#include "testing/ledger.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/report.hpp>
#include <millpond/testing/leak_check.hpp>

#include <absl/strings/str_join.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

namespace millpond::testing {
namespace {

/// A program that exits in a test, as a death test does, has no framework left to report to.
constinit std::atomic<bool> exiting{false};

struct kept_failure {
  report_kind kind;
  std::string message;
};

/// PyTorch makes these at their first use, and keeps them for good.
bool is_framework_workspace(call_stack stack) {
  return std::ranges::any_of(stack.frames(), [](stack_frame const& frame) {
    return detail::starts_with_any(
        frame.function, {"at::cuda::getCurrentCUDABlasHandle", "at::cuda::getCUDABlasLtWorkspace",
                         "at::native::_cudnn_init_dropout_state"});
  });
}

leak_report leaks_among(std::vector<tracked_allocation> blocks) {
  std::unordered_map<call_stack, bool> is_workspace;
  for (tracked_allocation& each : blocks) {
    auto const [known, is_new] = is_workspace.try_emplace(each.stack);
    if (is_new) known->second = is_framework_workspace(each.stack);
    each.exempt = each.exempt || known->second;
  }
  return leak_report{blocks};
}

/// Where one check's failures go.
class failure_sink {
 public:
  explicit failure_sink(std::function<void(failure const&)> fail) : fail_{std::move(fail)} {}

  void add(report_kind kind, std::string message, call_stack culprit) {
    if (fail_) {
      stack_frame const origin = culprit.origin();
      if (!exiting) fail_({std::move(message), origin.file, origin.line});
      return;
    }
    std::scoped_lock const lock{mutex_};
    kept_.push_back({kind, std::move(message)});
  }

  std::vector<kept_failure> take() {
    std::scoped_lock const lock{mutex_};
    return std::exchange(kept_, {});
  }

 private:
  std::function<void(failure const&)> fail_;
  std::mutex mutex_;
  std::vector<kept_failure> kept_;
};

/// Holds the report handler while any check is open, and sends each report to the newest.
class open_checks {
 public:
  open_checks() {
    std::atexit([] {
      exiting = true;
      detail::immortal<open_checks>().close_all();
    });
  }

  void open(std::shared_ptr<failure_sink> sink) {
    std::scoped_lock const lock{mutex_};
    sinks_.push_back(std::move(sink));
    if (sinks_.size() == 1) {
      handler_before_ = set_report_handler([this](report const& fault) { dispatch(fault); });
    }
  }

  void close(std::shared_ptr<failure_sink> const& sink) {
    std::scoped_lock const lock{mutex_};
    if (std::erase(sinks_, sink) != 0 && sinks_.empty()) {
      set_report_handler(std::exchange(handler_before_, {}));
    }
  }

 private:
  std::shared_ptr<failure_sink> newest() {
    std::scoped_lock const lock{mutex_};
    return sinks_.empty() ? nullptr : sinks_.back();
  }

  void close_all() {
    while (auto const sink = newest()) close(sink);
  }

  void dispatch(report const& fault) {
    auto const sink = newest();
    if (!sink) return;
    // A report is made by the call at fault. One of a single line does not yet show that call.
    call_stack const here = call_stack::capture();
    std::string message{fault.message};
    if (message.find('\n') == std::string::npos) message += detail::describe_stack(here);
    sink->add(fault.kind, std::move(message), here);
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<failure_sink>> sinks_;
  report_handler handler_before_;
};

}  // namespace

struct leak_check::state {
  std::shared_ptr<failure_sink> sink;
  detail::ledger::scope blocks{};

  void look_for_faults() {
    detail::check_guards();
    leak_report const leaks = leaks_among(blocks.take_live());
    if (leaks.empty()) return;
    sink->add(report_kind::leak, "leaked " + leaks.describe(), leaks.sites().front().stack);
  }
};

leak_check::leak_check() : leak_check{nullptr} {}

leak_check::leak_check(std::function<void(failure const&)> fail)
    : state_{new state{std::make_shared<failure_sink>(std::move(fail))}} {
  detail::immortal<open_checks>().open(state_->sink);
}

leak_check::~leak_check() {
  detail::attempt({.report = "checking for leaks"}, [&] { state_->look_for_faults(); });
  detail::immortal<open_checks>().close(state_->sink);
  for (auto const& [kind, message] : state_->sink->take()) send_report({kind, message});
}

leak_report leak_check::leaks() const { return leaks_among(state_->blocks.live()); }

void leak_check::verify() {
  state_->look_for_faults();
  std::vector<kept_failure> const failures = state_->sink->take();
  if (failures.empty()) return;
  throw check_failed{absl::StrJoin(
      failures, "\n\n", [](std::string* all, kept_failure const& one) { *all += one.message; })};
}

}  // namespace millpond::testing
