#include "log/recorder/flight_recorder.hpp"

#include "log/recorder/recorder_registry.hpp"
#include "log/writer/log_names.hpp"
#include "log/writer/open_log.hpp"
#include "log/writer/signals.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/layer.hpp>

#include <cstdio>
#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

/// It is no fault, so it does not go to the report handler.
void announce(char const* reason, std::filesystem::path const& file) {
  write_signals_blocked const blocked;
  std::fprintf(stderr, "millpond: %s, so the flight recorder wrote %s\n", reason, file.c_str());
}

}  // namespace

flight_recorder::flight_recorder(call_context const& context, std::string pattern,
                                 std::size_t calls, int signal)
    : context_{context},
      pattern_{std::move(pattern)},
      folder_{std::filesystem::current_path()},
      capacity_{calls},
      signal_{signal},
      history_{calls} {
  check_log_name(file());
  recorder_registry::join(*this);
}

flight_recorder::~flight_recorder() { recorder_registry::leave(*this); }

void flight_recorder::add(logged_call const& call, failure_details const* failure) noexcept {
  {
    std::scoped_lock const lock{recording_};
    has_lost_calls_ = has_lost_calls_ || !attempt([&] { history_.add(call, failure); });
  }
  if (failure != nullptr) save_failure();
}

std::filesystem::path flight_recorder::file() const {
  return folder_ / expand_log_name(pattern_, context_.device.value_or(any_device));
}

std::unique_ptr<saved_log> flight_recorder::open_file() const {
  return std::make_unique<saved_log>(file(), context_.device.value_or(any_device));
}

std::unique_lock<spin_lock> flight_recorder::lock_history() {
  std::unique_lock lock{recording_};
  if (has_lost_calls_) throw std::runtime_error{"the host ran out of memory for the history"};
  return lock;
}

std::filesystem::path flight_recorder::save() {
  std::scoped_lock const saving{saving_};
  auto lock = lock_history();
  history_excerpt excerpt = history_.whole();
  lock.unlock();
  failure_log_.reset();
  std::unique_ptr<saved_log> const log = open_file();
  log->append(std::move(excerpt), context_);
  return log->target().file();
}

/// A log goes on while it misses no call and is not much longer than a new one. So a failure costs
/// time in proportion to the calls since the one before.
void flight_recorder::update_failure_log() {
  auto lock = lock_history();
  std::uint64_t const count = history_.count();
  bool const goes_on = failure_log_ && failure_log_ended_ &&
                       history_.holds_all_after(*failure_log_ended_) &&
                       count - failure_log_began_ <= 4 * capacity_;
  history_excerpt excerpt = goes_on ? history_.after(*failure_log_ended_) : history_.whole();
  lock.unlock();

  failure_log_ended_.reset();
  bool const is_new = !failure_log_;
  if (is_new) failure_log_ = open_file();
  if (!goes_on) {
    failure_log_->clear();
    failure_log_began_ = count;
  }
  failure_log_->append(std::move(excerpt), context_);
  failure_log_ended_ = count;
  if (is_new) announce("a request failed", failure_log_->target().file());
}

void flight_recorder::save_failure() noexcept {
  std::unique_lock saving{saving_};
  try {
    update_failure_log();
  } catch (...) {
    if (std::exchange(has_reported_, true)) return;
    saving.unlock();
    attempt([&] { report_failed_write(file()); });
  }
}

void flight_recorder::save_on_signal() noexcept {
  attempt({.report = "saving the flight recorder's log"},
          [&] { announce("a signal came", save()); });
}

}  // namespace millpond::detail
