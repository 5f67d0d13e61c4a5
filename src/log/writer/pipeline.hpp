#pragma once

#include "core/non_copyable.hpp"
#include "log/writer/batch.hpp"
#include "log/writer/destination.hpp"
#include "log/writer/journal.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace millpond::detail {

/// Carries calls from the threads that make them to a destination. A thread of its own does the
/// formatting and writing. A caller that gets too far ahead does that work itself, so no row is
/// dropped and memory is bounded. The first write that fails is reported, and ends the log.
class pipeline : non_copyable {
 public:
  /// Unless `is_buffered`, it starts no thread, and each call is written before `add` returns.
  pipeline(std::unique_ptr<destination> target, bool is_buffered);
  ~pipeline();

  void add(logged_call const& call) noexcept;
  /// Every call added so far has been passed to the operating system when this returns.
  void flush() noexcept { drain(true); }
  void stop_buffering() noexcept;

  [[nodiscard]] destination& target() const noexcept { return *target_; }

 private:
  void drain(bool flushes) noexcept;
  void run();

  journal journal_;
  std::atomic<bool> is_buffered_;
  std::atomic<bool> has_failed_{false};
  std::unique_ptr<destination> target_;
  std::int64_t clock_offset_;

  alignas(cache_line) std::mutex fill_mutex_;
  carried_calls carried_;
  std::uint64_t batches_filled_ = 0;
  std::vector<std::unique_ptr<batch>> idle_batches_;

  std::mutex write_mutex_;
  std::condition_variable turn_passed_;
  std::uint64_t batches_written_ = 0;

  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool has_work_ = false;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace millpond::detail
