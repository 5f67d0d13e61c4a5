#pragma once

#include <cstddef>

namespace millpond::test {

/// Fails the `nth` of a series of attempts; with `persists`, every later one too.
class countdown {
 public:
  countdown(std::size_t nth, bool persists) noexcept : nth_{nth}, persists_{persists} {}

  [[nodiscard]] bool fails_now() noexcept {
    ++attempts_;
    return attempts_ == nth_ || (persists_ && has_failed());
  }
  [[nodiscard]] bool has_failed() const noexcept { return attempts_ >= nth_; }

 private:
  std::size_t nth_;
  bool persists_;
  std::size_t attempts_ = 0;
};

/// While it is set, the calling thread's `operator new` asks `plan`, but not for the simulated
/// device's own memory.
void set_host_failure(countdown* plan) noexcept;

}  // namespace millpond::test
