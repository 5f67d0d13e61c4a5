#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/diagnostics/leak_report.hpp>

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>

/// Checks that need no test framework. They see what any thread allocates from any resource,
/// installed or not, on any device. They change no stack and start no device.
namespace millpond::testing {

/// What `verify` throws. Its message is the report.
class check_failed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A fault that a `leak_check` found.
struct failure {
  std::string message;  ///< The report, with call stacks.
  std::string file;     ///< With `line`, the likeliest place in the user's code. Empty if unknown.
  int line = 0;         ///< Zero if unknown.
};

/// Fails for each block allocated in its scope and not freed by the end. It also stands in for the
/// report handler, so a bad free or a `guard`'s finding is a failure too. Checks nest, and only the
/// innermost reports a fault.
class leak_check {
 public:
  /// Keeps failures for `verify`. Those left at the end go to the report handler.
  leak_check();
  /// Hands each failure to a test framework as it is found, on the thread that found it.
  explicit leak_check(std::function<void(failure const&)> fail);
  leak_check(leak_check const&) = delete;
  leak_check& operator=(leak_check const&) = delete;
  ~leak_check();

  /// What would be a leak if the scope ended now.
  [[nodiscard]] leak_report leaks() const;
  /// Looks for faults now, and throws `check_failed` with those that it keeps. None is reported
  /// twice.
  void verify();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Measures the most bytes that were live at once, over all devices, of those allocated in its
/// scope. It fails if they pass the limit, and shows who held them at that moment.
class peak_check {
 public:
  /// In requested bytes. With no limit it only measures.
  explicit peak_check(std::size_t limit = std::numeric_limits<std::size_t>::max());
  peak_check(peak_check const&) = delete;
  peak_check& operator=(peak_check const&) = delete;
  /// Sends the report handler a failure that `verify` has not thrown.
  ~peak_check();

  /// So far.
  [[nodiscard]] std::size_t peak() const;
  /// Throws `check_failed`.
  void verify();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace millpond::testing

#endif
