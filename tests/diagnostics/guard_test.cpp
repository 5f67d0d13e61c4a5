#include "core/address.hpp"
#include "diagnostics/matchers.hpp"

#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/ordering/stream.hpp>

namespace millpond::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

void* shifted(void* block, std::ptrdiff_t offset) {
  return detail::pointer_to(detail::address_of(block) + offset);
}

::testing::Matcher<std::vector<kept_report>> is_corruption(std::string const& expression) {
  return ElementsAre(reported(report_kind::corruption, expression));
}

::testing::Matcher<std::vector<kept_report>> is_bad_free(std::string const& expression) {
  return ElementsAre(reported(report_kind::bad_free, expression));
}

struct guard : ::testing::Test {
  any_resource pool = make_resource("pool(max=64MiB)");
  guard_adaptor<> guarded{pool, {.quarantine = 1_MiB}};
  stream work{stream_flags::non_blocking};
};

TEST_F(guard, fills_new_and_freed_blocks) {
  void* const block = guarded.allocate(work, 1001);
  check(work, block, 1001, 0xFF);
  guarded.deallocate(work, block, 1001);
  check(work, block, 1001, 0xDD);
  work.synchronize();
}

TEST_F(guard, reports_an_overrun_of_one_byte_with_both_stacks) {
  int const line = __LINE__ + 1;
  void* const block = guarded.allocate(work, 1001);
  write(work, block, 1002, 7);
  guarded.deallocate(work, block, 1001);
  EXPECT_THAT(take_reports(),
              is_corruption("^overrun: the block of 1001 bytes .* at offset 1001\n  allocated.*" +
                            frame_at(line) + "  freed.*" + frame_at(line + 2)));
  EXPECT_EQ(guarded.check(), 0);
}

TEST_F(guard, finds_an_underrun_of_a_live_block_once) {
  void* const block = guarded.allocate(work, 64, 4_KiB);
  write(work, shifted(block, -4), 8, 7);
  work.synchronize();
  EXPECT_EQ(guarded.check(), 1);
  EXPECT_THAT(take_reports(), is_corruption("^underrun: .* at offsets -4 to -1\n"));
  guarded.deallocate(work, block, 64, 4_KiB);
}

TEST_F(guard, reports_a_write_after_free_when_the_quarantine_fills) {
  int const line = __LINE__ + 1;
  void* const block = guarded.allocate(work, 3_MiB);
  guarded.deallocate(work, block, 3_MiB);
  write(work, shifted(block, 2_MiB + 5), 1, 7);
  EXPECT_THAT(take_reports(), IsEmpty());
  guarded.deallocate(work, guarded.allocate(work, 1), 1);
  EXPECT_THAT(take_reports(), is_corruption("^write after free: .* at offset 2097157\n.*" +
                                            frame_at(line) + "  freed.*" + frame_at(line + 1)));
}

TEST_F(guard, names_each_kind_of_bad_free_and_ignores_it) {
  int const line = __LINE__ + 1;
  void* const block = guarded.allocate(work, 100);
  guarded.deallocate(work, block, 99);
  EXPECT_THAT(take_reports(), is_bad_free("^wrong-size free: .*100 bytes .* freed as 99 bytes.*" +
                                          frame_at(line + 1) + ".*" + frame_at(line)));
  guarded.deallocate(work, shifted(block, 16), 84);
  EXPECT_THAT(take_reports(), is_bad_free("^interior free: .* is 16 bytes into the block of 100"));

  void* const foreign = pool.allocate(work, 100);
  guarded.deallocate(work, foreign, 100);
  EXPECT_THAT(take_reports(), is_bad_free("^foreign free"));
  pool.deallocate(work, foreign, 100);

  int const first_free = __LINE__ + 1;
  guarded.deallocate(work, block, 100);
  guarded.deallocate(work, block, 100);
  EXPECT_THAT(take_reports(), is_bad_free("^double free.*" + frame_at(first_free + 1) + ".*" +
                                          frame_at(line) + ".*" + frame_at(first_free)));
}

TEST_F(guard, gives_up_its_quarantine_when_memory_is_short) {
  for (int round = 0; round < 3; ++round) {
    guarded.deallocate(work, guarded.allocate(work, 40_MiB), 40_MiB);
  }
  EXPECT_EQ(guarded.usage().live, 0);
  EXPECT_GT(pool.usage().live, 40_MiB);
  guarded.trim();
  EXPECT_EQ(pool.usage().live, 0);
}

TEST_F(guard, leaves_a_block_that_another_stream_still_reads) {
  stream const reader{stream_flags::non_blocking};
  void* const block = guarded.allocate(work, 100);
  write(work, block, 100, 7);
  order_after(reader, work);
  stall held{reader};
  check(reader, block, 100, 7);
  guarded.record_use(block, reader);
  guarded.deallocate(work, block, 100);
  EXPECT_FALSE(held.was_forced());
}

TEST_F(guard, waits_for_the_legacy_work_that_a_blocking_stream_is_behind) {
  stream const blocking;
  void* const block = guarded.allocate(blocking, 100);
  write(stream_ref::legacy(), block, 101, 7);
  guarded.deallocate(blocking, block, 100);
  EXPECT_THAT(take_reports(), is_corruption("^overrun"));
}

TEST(guard_on_host, reads_memory_that_no_device_reaches) {
  auto const host = make_resource<memory_access::host>("guard | host");
  auto* const block = static_cast<char*>(host.allocate_sync(10));
  block[10] = 0;
  host.deallocate_sync(block, 10);
  EXPECT_THAT(take_reports(), is_corruption("^overrun: .* at offset 10\n"));
}

}  // namespace
}  // namespace millpond::test
