#pragma once

#include "command/replay/player.hpp"

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace millpond::command {

inline constexpr std::size_t max_replay_threads = 4096;

/// A thread for each thread of the log. They take turns in the log's order, because a thread that
/// ran ahead would hold memory that the program never held at once.
class thread_relay {
 public:
  thread_relay(log_script const& script, player& calls);
  thread_relay(thread_relay const&) = delete;
  thread_relay& operator=(thread_relay const&) = delete;
  ~thread_relay() { stop(); }

  /// As `player::play_until`.
  void play_until(std::size_t end);

 private:
  void run(std::size_t thread, int device);
  void pass_turn();
  void stop() noexcept;

  log_script const& script_;
  player& player_;
  std::size_t const caller_;  // the turn after the threads'
  std::mutex mutex_;
  std::deque<std::condition_variable> woken_;
  std::size_t turn_;
  std::size_t end_ = 0;
  bool is_stopping_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

}  // namespace millpond::command
