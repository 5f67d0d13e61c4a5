#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/testing/leak_check.hpp>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/internal/catch_test_failure_exception.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#else
#ifndef CATCH_CONFIG_EXTERNAL_INTERFACES
#ifdef TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED
#error "Include <millpond/testing/catch2.hpp> before <catch2/catch.hpp>"
#endif
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#endif
#include <catch2/catch.hpp>
#endif

#include <optional>
#include <string>

/// At namespace scope, in any one source file of a program of Catch2, version 2 or 3: every test
/// case then fails if it leaks device memory or misuses it.
#define MILLPOND_CHECK_EVERY_TEST()                                   \
  using millpond_leak_listener = ::millpond::detail::catch2_listener; \
  CATCH_REGISTER_LISTENER(millpond_leak_listener)                     \
  static_assert(true)

namespace millpond::detail {

#if __has_include(<catch2/catch_all.hpp>)
using catch2_listener_base = Catch::EventListenerBase;
#else
using catch2_listener_base = Catch::TestEventListenerBase;
#endif

/// Each pass through a test case is an outermost section, whose end is the last moment at which an
/// assertion counts against it.
class catch2_listener final : public catch2_listener_base {
 public:
  using catch2_listener_base::catch2_listener_base;

  // NOLINTNEXTLINE(readability-identifier-naming): Catch2 asks for it
  static std::string getDescription() { return "Fails a test that leaks device memory"; }

  void sectionStarting(Catch::SectionInfo const& section) override {
    catch2_listener_base::sectionStarting(section);
    if (depth_++ == 0) check_.emplace();
  }

  void sectionEnded(Catch::SectionStats const& section) override {
    if (--depth_ == 0) {
      try {
        check_->verify();
      } catch (testing::check_failed const& faults) {
        fail(section.sectionInfo.lineInfo, faults.what());
      }
      check_.reset();
    }
    catch2_listener_base::sectionEnded(section);
  }

 private:
  /// `FAIL_CHECK`, at another line.
  static void fail(Catch::SourceLineInfo const& place, char const* message) {
    Catch::AssertionHandler handler{
        "FAIL_CHECK", place, {}, Catch::ResultDisposition::ContinueOnFailure};
    handler.handleMessage(Catch::ResultWas::ExplicitFailure, std::string{message});
    try {
      handler.complete();
    } catch (Catch::TestFailureException const&) {  // NOLINT(bugprone-empty-catch)
      // Under --abort, this would end a test that has ended already.
    }
  }

  int depth_ = 0;
  std::optional<testing::leak_check> check_;
};

}  // namespace millpond::detail

#endif
