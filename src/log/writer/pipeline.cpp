#include "log/writer/pipeline.hpp"

#include <millpond/core/report.hpp>

#include <absl/strings/str_cat.h>
#include <pthread.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <exception>
#include <utility>

namespace millpond::detail {
namespace {

constexpr std::size_t wake_threshold = 2048;
constexpr std::size_t backpressure_threshold = 4 * wake_threshold;
constexpr std::chrono::milliseconds longest_delay{100};

/// Read once, so that a log's times never run backwards.
std::int64_t local_clock_offset() {
  auto const now = std::chrono::system_clock::now();
  std::time_t const seconds = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::chrono::nanoseconds const wall =
      now.time_since_epoch() + std::chrono::seconds{local.tm_gmtoff};
  return wall.count() - journal::now();
}

/// Runs steps until one throws, and keeps that exception.
class step_sequence {
 public:
  template <class Step>
  void run(Step step) noexcept {
    try {
      if (!error_) step();
    } catch (...) {
      error_ = std::current_exception();
    }
  }
  explicit operator bool() const noexcept { return !error_; }

  void report(destination const& target) const noexcept {
    try {
      try {
        std::rethrow_exception(error_);
      } catch (std::exception const& error) {
        std::string const name = target.file().empty() ? "to its stream" : target.file().string();
        send_report({report_kind::failed_write, absl::StrCat("cannot write the log ", name, ": ",
                                                             error.what(), ". It ends here")});
      }
    } catch (...) {
      send_report({report_kind::failed_write, "cannot write a log. It ends here"});
    }
  }

 private:
  std::exception_ptr error_;
};

}  // namespace

pipeline::pipeline(std::unique_ptr<destination> target, bool is_buffered)
    : is_buffered_{is_buffered}, target_{std::move(target)}, clock_offset_{local_clock_offset()} {
  if (is_buffered) thread_ = std::thread{&pipeline::run, this};
}

pipeline::~pipeline() {
  if (thread_.joinable()) {
    {
      std::scoped_lock const lock{wake_mutex_};
      is_stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }
  flush();
}

void pipeline::add(logged_call const& call) noexcept {
  if (has_failed_.load(std::memory_order_relaxed)) return;
  std::size_t waiting = 0;
  step_sequence appending;
  appending.run([&] { waiting = journal_.append(call); });
  if (!appending) [[unlikely]] {
    if (!has_failed_.exchange(true)) appending.report(*target_);
  } else if (waiting >= backpressure_threshold || !is_buffered_.load()) [[unlikely]] {
    drain(false);
  } else if (waiting == wake_threshold) [[unlikely]] {
    {
      std::scoped_lock const lock{wake_mutex_};
      has_work_ = true;
    }
    wake_.notify_one();
  }
}

void pipeline::stop_buffering() noexcept {
  if (is_buffered_.exchange(false)) flush();
}

void pipeline::drain(bool flushes) noexcept {
  step_sequence steps;
  std::unique_ptr<batch> rows;
  std::unique_lock filling{fill_mutex_};
  std::uint64_t const turn = batches_filled_++;
  steps.run([&] {
    if (has_failed_) return;  // the calls that are left may point to contexts that are gone
    if (idle_batches_.empty()) idle_batches_.push_back(std::make_unique<batch>());
    rows = std::move(idle_batches_.back());
    idle_batches_.pop_back();
    rows->fill(journal_, carried_);
  });
  filling.unlock();

  std::string_view text;
  if (rows) steps.run([&] { text = rows->format(clock_offset_, turn == 0); });

  std::unique_lock writing{write_mutex_};
  turn_passed_.wait(writing, [&] { return batches_written_ == turn; });
  steps.run([&] {
    if (has_failed_) return;
    target_->write(text);
    if (flushes) target_->flush();
  });
  bool const is_first_failure = !steps && !has_failed_.exchange(true);
  ++batches_written_;
  writing.unlock();
  turn_passed_.notify_all();

  if (is_first_failure) steps.report(*target_);
  filling.lock();
  if (rows) steps.run([&] { idle_batches_.push_back(std::move(rows)); });
}

void pipeline::run() {
  pthread_setname_np(pthread_self(), "millpond log");
  sigset_t signals;  // the program's handlers are for its own threads
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::unique_lock lock{wake_mutex_};
  while (!is_stopping_) {
    wake_.wait_for(lock, longest_delay, [&] { return has_work_ || is_stopping_; });
    has_work_ = false;
    lock.unlock();
    drain(false);
    lock.lock();
  }
}

}  // namespace millpond::detail
