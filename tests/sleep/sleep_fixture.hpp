#pragma once

#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <stdexcept>

namespace millpond::test {

template <class Error = std::logic_error>
[[nodiscard]] auto throws_saying(char const* words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

/// Blocks that each hold one value, and are checked and freed at the test's end.
class sleep_fixture : public testing::Test {
 protected:
  struct block {
    void* memory;
    std::size_t bytes;
    std::uint8_t value;
  };

  void TearDown() override { finish(); }

  /// Ends the use of the stack before.
  void use(char const* description) {
    finish();
    stack = make_resource(description);
  }

  block& make(char const* tag, std::size_t bytes) {
    scoped_tag const scope{tag};
    block& made = blocks.emplace_back(block{stack.allocate(work, bytes), bytes, ++last_value_});
    write(work, made.memory, bytes, made.value);
    return made;
  }

  void free(block const& freed) {
    stack.deallocate(work, freed.memory, freed.bytes);
    blocks.remove_if([&freed](block const& each) { return &each == &freed; });
  }

  void check_all() const {
    for (block const& each : blocks) check(work, each.memory, each.bytes, each.value);
    EXPECT_THAT(take_faults(), testing::IsEmpty());
  }

  any_resource stack = make_resource("pool(max=256MiB)");
  stream work{stream_flags::non_blocking};
  std::list<block> blocks;

 private:
  void finish() {
    check_all();
    while (!blocks.empty()) free(blocks.back());
    validate_pools(stack);
    EXPECT_EQ(stack.usage().live, 0U);
  }

  std::uint8_t last_value_ = 0;
};

}  // namespace millpond::test
