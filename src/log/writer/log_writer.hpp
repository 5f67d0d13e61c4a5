#pragma once

#include "core/non_copyable.hpp"
#include "log/writer/call.hpp"

#include <atomic>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>

namespace millpond::detail {

class open_log;

/// A log that the process is writing. At exit it is flushed, and takes any later row at once. In a
/// forked child it starts a file of its own, with none of the parent's rows.
class log_writer : non_copyable {
 public:
  /// A file's name, before `expand_log_name`, and its device; or a stream.
  struct target {
    std::string pattern;
    int device = 0;
    std::ostream* stream = nullptr;

    friend bool operator==(target const&, target const&) = default;
  };

  /// Stacks that name one target share its writer, so that the log goes on when a program swaps
  /// its stack. Those in `taken` are passed over: they already log the same calls.
  [[nodiscard]] static std::shared_ptr<log_writer> open(target const& where,
                                                        std::span<log_writer const* const> taken);

  explicit log_writer(target where);
  ~log_writer();

  void add(logged_call const& call, call_context const& context,
           failure_details const* failure) noexcept;
  void flush() noexcept;
  /// From now on each row takes a system call, and the file is never padded.
  void stop_mapping() noexcept;
  [[nodiscard]] std::filesystem::path file();

 private:
  friend struct open_logs;

  open_log* start();
  /// Null if a forked child could not start its own.
  open_log* current() noexcept;

  target target_;
  std::filesystem::path folder_;         // the current one at the start
  std::atomic<open_log*> log_{nullptr};  // null in a child until it logs
  bool has_restarted_ = false;
  std::atomic<bool> maps_{true};
};

}  // namespace millpond::detail
