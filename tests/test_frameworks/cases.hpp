#pragma once

// Test cases that Catch2 and doctest both read. `PART` is a section, or a subcase.

#include <millpond/millpond.h>

#include <thread>

MILLPOND_CHECK_EVERY_TEST();

inline void* take_block(size_t bytes) {
  void* block = nullptr;
  REQUIRE_FALSE(millpond_malloc(&block, bytes));
  return block;
}

TEST_CASE("leaks") { take_block(100); }

TEST_CASE("leaks in one part") {
  PART("first") { millpond_free(take_block(1)); }
  PART("second") { take_block(200); }
}

TEST_CASE("frees twice on a thread") {
  void* const block = take_block(1);
  millpond_free(block);
  std::thread{[block] { millpond_free(block); }}.join();
}

TEST_CASE("is clean") {
  void* const block = take_block(1);
  PART("first") {}
  PART("second") {}
  millpond_free(block);
}
