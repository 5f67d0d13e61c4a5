#pragma once

#include "core/non_copyable.hpp"
#include "core/spin_lock.hpp"
#include "log/recorder/call_history.hpp"
#include "log/recorder/saved_log.hpp"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace millpond::detail {

/// Keeps a history of the calls of any number of threads, and writes it as a log when asked.
class flight_recorder : non_copyable {
 public:
  /// `signal` is SIGUSR1, SIGUSR2 or zero. Throws `std::system_error` if no log could be written.
  flight_recorder(call_context const& context, std::string pattern, std::size_t calls, int signal);
  ~flight_recorder();

  /// A failure is in a log when this returns.
  void add(logged_call const& call, failure_details const* failure) noexcept;
  /// Writes a new log, and returns its name. Throws if it could not.
  std::filesystem::path save();

 private:
  friend class recorder_registry;

  [[nodiscard]] std::filesystem::path file() const;
  [[nodiscard]] std::unique_ptr<saved_log> open_file() const;
  [[nodiscard]] std::unique_lock<spin_lock> lock_history();
  void save_failure() noexcept;
  void update_failure_log();
  void save_on_signal() noexcept;

  call_context const& context_;
  std::string pattern_;
  std::filesystem::path folder_;  // the current one at the start
  std::size_t capacity_;
  int signal_;

  std::mutex saving_;  // taken before `recording_`
  /// Failures that a program handles can be many, so they share one log, which stays open.
  std::unique_ptr<saved_log> failure_log_;
  std::uint64_t failure_log_began_ = 0;             // counts of the history's calls
  std::optional<std::uint64_t> failure_log_ended_;  // empty after a write that failed
  bool has_reported_ = false;

  spin_lock recording_;
  call_history history_;
  bool has_lost_calls_ = false;
};

}  // namespace millpond::detail
