#include "conformance/conformance.hpp"
#include "support/own_streams.hpp"
#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>

#include <cstring>
#include <vector>

namespace millpond::test {

void conformance::SetUp() {
  constexpr int not_supported = 801;
  try {
    tested_.emplace(confine_to_own_streams(GetParam().make()));
  } catch (cuda_error const& error) {
    if (error.code() != not_supported) throw;
    GTEST_SKIP() << error.what();
  }
}

void conformance::TearDown() {
  if (!tested_) return;
  finish_all_work();
  tested().trim();
  EXPECT_EQ(tested().usage().live, 0U);
  tested_.reset();
}

void conformance::fill(stream_ref stream, void* block, std::size_t bytes,
                       std::uint8_t value) const {
  if (reached_by(memory_access::device)) {
    write(stream, block, bytes, value);
  } else {
    stream.synchronize();
    std::memset(block, value, bytes);
  }
}

void conformance::expect_filled(stream_ref stream, void const* block, std::size_t bytes,
                                std::uint8_t value) const {
  if (reached_by(memory_access::device)) {
    check(stream, block, bytes, value);
  } else {
    EXPECT_EQ(std::memcmp(block, std::vector(bytes, value).data(), bytes), 0);
  }
}

void conformance::use_a_block(stream_ref stream, std::size_t bytes, std::uint8_t value) const {
  void* const block = tested().allocate(stream, bytes);
  fill(stream, block, bytes, value);
  expect_filled(stream, block, bytes, value);
  tested().deallocate(stream, block, bytes);
}

}  // namespace millpond::test
