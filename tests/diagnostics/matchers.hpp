#pragma once

#include "support/test_device.hpp"

#include <gmock/gmock.h>

#include <string>

namespace millpond::test {

/// Matches a report of a kind whose message has a match for a regular expression.
inline ::testing::Matcher<kept_report> reported(report_kind kind, std::string const& expression) {
  return ::testing::AllOf(
      ::testing::Field(&kept_report::kind, kind),
      ::testing::Field(&kept_report::message, ::testing::ContainsRegex(expression)));
}

/// An expression for the innermost frame of a stack, which is on a line of some test.
inline std::string frame_at(int line) {
  return "\n    #0 [^\n]*_test.cpp:" + std::to_string(line) + "(\n|$)";
}

}  // namespace millpond::test
