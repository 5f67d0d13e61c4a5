#pragma once

#include <cstdio>
#include <cstdlib>

/// Ends the program with status 9 unless the condition holds.
#define CHECK(...)                                                               \
  do {                                                                           \
    if (!(__VA_ARGS__)) {                                                        \
      std::fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      std::_Exit(9);                                                             \
    }                                                                            \
  } while (false)
#define OK(...) CHECK((__VA_ARGS__) == 0)
