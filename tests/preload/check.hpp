#pragma once

#include <cstdio>
#include <cstdlib>

inline void check_that(bool holds, char const* condition, char const* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: not %s\n", file, line, condition);
  std::_Exit(9);
}

/// Ends the program with status 9 unless the condition holds.
#define CHECK(...) check_that((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define OK(...) CHECK((__VA_ARGS__) == 0)
