#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>

#include <gtest/gtest.h>

#include <cstdlib>
#include <list>

namespace millpond::test {
namespace {

struct held_block {
  explicit held_block(char const* text) : stack{make_resource(text)} {}
  held_block(held_block const&) = delete;
  held_block& operator=(held_block const&) = delete;
  ~held_block() { stack.deallocate(stream_ref::per_thread(), block, 1_MiB); }

  any_resource stack;
  void* block = stack.allocate(stream_ref::per_thread(), 1_MiB);
};

// Made before CUDA starts, and so destroyed after it has shut down.
std::list<held_block> static_blocks;

[[noreturn]] void exit_with_live_blocks() {
  set_report_handler([](report const& /*fault*/) { std::abort(); });
  thread_local std::list<held_block> thread_blocks;
  for (char const* const text : {"cuda", "virtual", "async", "managed", "pinned"}) {
    static_blocks.emplace_back(text);
    thread_blocks.emplace_back(text);
  }
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

TEST(upstream, may_be_static_or_thread_local) {
  EXPECT_EXIT(exit_with_live_blocks(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace millpond::test
