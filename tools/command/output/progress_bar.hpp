#pragma once

#include <chrono>
#include <string>

namespace millpond::command {

/// Shows on standard error, if that is a terminal, once the work has taken half a second. It is
/// erased at the end.
class progress_bar {
 public:
  explicit progress_bar(std::string title);
  progress_bar(progress_bar const&) = delete;
  progress_bar& operator=(progress_bar const&) = delete;
  ~progress_bar();

  void show(double fraction);

 private:
  std::string title_;
  bool is_wanted_;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace millpond::command
