#pragma once

#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace millpond::test {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// A user's resource over a pool, which notes its calls and cannot grow a block.
struct spy_resource {
  struct call {
    stream_ref stream;
    int device;
    std::size_t bytes;
    std::size_t alignment;
  };

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    if (bytes > limit) throw out_of_memory{{.stack = "spy", .requested = bytes}};
    void* const block = pool.allocate(stream, bytes, alignment);
    allocations.push_back({stream, current_device(), bytes, alignment});
    live[block] = bytes;
    return block;
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) {
    EXPECT_EQ(live[block], bytes);
    live.erase(block);
    frees.push_back({stream, current_device(), bytes, alignment});
    pool.deallocate(stream, block, bytes, alignment);
  }

  any_resource pool = make_resource("pool");
  std::size_t limit = max_request;
  std::vector<call> allocations;
  std::vector<call> frees;
  std::map<void*, std::size_t> live;
};

class container_fixture : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(spy.live.empty()); }

  spy_resource spy;
  stream first{stream_flags::non_blocking};
  stream second{stream_flags::non_blocking};
};

/// No two neighbours are equal, and it has no short period.
template <class T>
[[nodiscard]] std::vector<T> sequence(std::size_t size) {
  std::vector<T> values(size);
  T* const data = values.data();
  for (std::size_t index = 0; index < size; ++index) {
    data[index] = static_cast<T>(index + 1 + (index / 251));
  }
  return values;
}

/// Overwrites what earlier calls left on the stack.
[[gnu::noinline]] inline void scribble_on_stack() {
  std::uint8_t volatile junk[8192];
  for (auto& byte : junk) byte = 0xEE;
}

}  // namespace millpond::test
