#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/testing/failing.hpp>
#include <millpond/testing/leak_check.hpp>

#include <gtest/gtest.h>

#include <optional>

/// At namespace scope, in any one source file of a GoogleTest program: every test then fails if it
/// leaks device memory or misuses it. So does a suite, for what `SetUpTestSuite` leaves behind.
#define MILLPOND_CHECK_EVERY_TEST()                               \
  [[maybe_unused]] static bool const millpond_checks_every_test = \
      ::millpond::testing::check_every_test()

/// Fails the test if the statements hold more than `limit` bytes at once, as `peak_check` counts.
#define MILLPOND_EXPECT_PEAK_AT_MOST(limit, ...)                                      \
  do {                                                                                \
    ::millpond::testing::peak_check millpond_peak{static_cast<::std::size_t>(limit)}; \
    __VA_ARGS__;                                                                      \
    try {                                                                             \
      millpond_peak.verify();                                                         \
    } catch (::millpond::testing::check_failed const& millpond_excess) {              \
      ADD_FAILURE() << millpond_excess.what();                                        \
    }                                                                                 \
  } while (false)

namespace millpond {
namespace detail {

inline void fail_google_test(testing::failure const& found) {
  auto const* const test = ::testing::UnitTest::GetInstance()->current_test_info();
  char const* file = found.file.empty() ? nullptr : found.file.c_str();
  int line = found.line;
  if (file == nullptr && test != nullptr) {
    file = test->file();
    line = test->line();
  }
  ADD_FAILURE_AT(file, line) << found.message;
}

/// GoogleTest tells it of a test's end once the fixture is gone, and before it prints the result.
class leak_listener final : public ::testing::EmptyTestEventListener {
  void OnTestSuiteStart(::testing::TestSuite const& /*suite*/) override {
    suite_.emplace(&fail_google_test);
  }
  void OnTestStart(::testing::TestInfo const& /*test*/) override {
    test_.emplace(&fail_google_test);
  }
  void OnTestEnd(::testing::TestInfo const& /*test*/) override { test_.reset(); }
  void OnTestSuiteEnd(::testing::TestSuite const& /*suite*/) override { suite_.reset(); }

  std::optional<testing::leak_check> suite_;
  std::optional<testing::leak_check> test_;
};

}  // namespace detail

namespace testing {

/// `MILLPOND_CHECK_EVERY_TEST` for a `main` of one's own. Later calls do nothing.
inline bool check_every_test() {
  static bool const installed = [] {
    ::testing::UnitTest::GetInstance()->listeners().Append(new detail::leak_listener);
    return true;
  }();
  return installed;
}

/// A fixture whose tests fail if they, or the members of a fixture derived from it, leak. `Base`
/// may be a `TestWithParam`.
template <class Base = ::testing::Test>
class leak_checked : public Base {
 private:
  leak_check check_{&detail::fail_google_test};
};

/// That fixture, for tests with no parameter.
using leak_checked_test = leak_checked<>;

}  // namespace testing
}  // namespace millpond

#endif
