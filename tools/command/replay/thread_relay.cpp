#include "command/replay/thread_relay.hpp"

#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>

#include <stdexcept>
#include <utility>

namespace millpond::command {

thread_relay::thread_relay(log_script const& script, player& calls)
    : script_{script}, player_{calls}, caller_{script.threads.size()}, turn_{caller_} {
  if (caller_ > max_replay_threads) {
    throw std::invalid_argument{absl::StrCat(
        "the log has ", caller_, " threads, and --threads starts at most ", max_replay_threads)};
  }
  woken_.resize(caller_ + 1);
  try {
    while (threads_.size() < caller_)
      threads_.emplace_back(&thread_relay::run, this, threads_.size(), current_device());
  } catch (...) {
    stop();
    throw;
  }
}

void thread_relay::play_until(std::size_t end) {
  std::unique_lock lock{mutex_};
  end_ = end;
  pass_turn();
  woken_[caller_].wait(lock, [&] { return turn_ == caller_; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void thread_relay::run(std::size_t thread, int device) {
  std::unique_lock lock{mutex_};
  for (bool is_first = true;; is_first = false) {
    woken_[thread].wait(lock, [&] { return turn_ == thread || is_stopping_; });
    if (is_stopping_) return;
    std::size_t end = player_.done();
    while (end < end_ && script_.context_of(end).thread == thread) ++end;
    try {
      if (is_first) set_current_device(device);
      player_.play_until(end);
    } catch (...) {
      error_ = std::current_exception();
    }
    pass_turn();
  }
}

void thread_relay::pass_turn() {
  turn_ = error_ || player_.done() >= end_ ? caller_ : script_.context_of(player_.done()).thread;
  woken_[turn_].notify_one();
}

void thread_relay::stop() noexcept {
  {
    std::scoped_lock const lock{mutex_};
    is_stopping_ = true;
  }
  for (std::condition_variable& woken : woken_) woken.notify_one();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace millpond::command
