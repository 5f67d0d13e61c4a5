#pragma once

#include "command/loaded_log.hpp"

#include <millpond/core/label.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/ordering/stream.hpp>

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

namespace millpond::command {

/// A log with more streams shares these in turn.
inline constexpr std::size_t max_replay_streams = 4096;

/// Creates the streams and labels that a log names.
class stage {
 public:
  /// Unless each thread of the log gets its own, only one can have the per-thread stream.
  stage(log_script const& played, bool has_threads);

  log_script const& script;
  bool const is_threaded;
  std::vector<stream_ref> streams;
  std::vector<label> labels;

 private:
  std::vector<stream> owned_;
};

/// Makes a script's calls on one stack, and times them. One thread at a time.
class player {
 public:
  player(stage const& set, resource_ref stack);
  player(player const&) = delete;
  player& operator=(player const&) = delete;
  ~player() { rewind(); }

  /// Plays until `end` steps are done. If a call throws, `done()` is its step. A request that
  /// failed in the log is made, and freed at once, only in the first pass.
  void play_until(std::size_t end);
  /// Frees what is live, for another pass.
  void rewind();

  [[nodiscard]] std::size_t done() const noexcept { return done_; }
  [[nodiscard]] memory_usage usage() const { return stack_.usage(); }
  [[nodiscard]] void* block(std::size_t slot) const noexcept { return blocks_[slot]; }
  /// Of this pass, without the requests that failed in the log.
  [[nodiscard]] double nanoseconds_per_call() const noexcept;
  /// For each failure of the log that was reached, whether it succeeded now.
  [[nodiscard]] std::vector<bool> const& retries() const noexcept { return retries_; }

 private:
  void play_calls(std::size_t end);
  void retry(step const& request);

  stage const& stage_;
  resource_ref stack_;
  bool orders_streams_;
  std::vector<void*> blocks_;
  std::size_t done_ = 0;
  std::size_t failures_passed_ = 0;
  std::vector<bool> retries_;
  std::chrono::nanoseconds elapsed_{0};
};

}  // namespace millpond::command
