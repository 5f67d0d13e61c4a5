#include "driver/driver_fixture.hpp"
#include "driver/transfers.hpp"

#include <vector>

namespace millpond::test {
namespace {

using detail::pointer_to;

class memory_contract : public driver_fixture {
 protected:
  raw_stream stream = make_stream();
};

TEST_F(memory_contract, blocks_are_aligned_and_apart) {
  std::vector<std::shared_ptr<void>> blocks;
  std::vector<std::size_t> const sizes{1, 255, 513, 513, 1_MiB, 1_MiB + 1, 5_MiB};
  for (std::size_t const bytes : sizes) {
    blocks.push_back(make_block(bytes));
    EXPECT_TRUE(is_aligned(detail::address_of(blocks.back().get()), 256));
    write(stream.get(), blocks.back().get(), bytes, blocks.size());
  }
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    check(stream.get(), blocks[index].get(), sizes[index], index + 1);
  }
}

TEST_F(memory_contract, a_check_sees_one_wrong_byte) {
  auto const block = make_block(3_MiB);
  write(stream.get(), block.get(), 3_MiB, 1);
  write(stream.get(), static_cast<char*>(block.get()) + 2_MiB + 5, 1, 2);
  check(stream.get(), block.get(), 3_MiB, 1);
  EXPECT_THAT(take_faults(), testing::ElementsAre(testing::HasSubstr("not all 1")));
}

TEST_F(memory_contract, a_full_device_is_no_error) {
  std::size_t const too_much = align_up(2 * driver.properties(0).total_memory, 2_MiB);
  EXPECT_EQ(driver.allocate(0, too_much), nullptr);
  EXPECT_EQ(driver.allocate(0, max_request), nullptr);
  EXPECT_EQ(driver.create_page(0, too_much), std::nullopt);
  EXPECT_EQ(driver.reserve_addresses(0, max_request, 2_MiB), std::nullopt);
  write(stream.get(), make_block(1).get(), 1, 1);
}

TEST_F(memory_contract, a_block_over_one_mebibyte_takes_whole_pages) {
  // Other processes may be using the device, so one exact reading in many is enough.
  std::vector<std::size_t> costs;
  for (int attempt = 0; attempt < 50; ++attempt) {
    std::size_t const before = driver.free_memory(0);
    auto const block = make_block(64_MiB + 1);
    costs.push_back(before - driver.free_memory(0));
  }
  EXPECT_THAT(costs, testing::Contains(66_MiB));
}

TEST_F(memory_contract, a_page_keeps_its_bytes_at_any_address_while_it_is_mapped) {
  detail::address const first = driver.reserve_addresses(0, 64_GiB, 1_GiB).value();
  detail::address const second = first + 32_GiB + 2_MiB;
  EXPECT_TRUE(is_aligned(first, 1_GiB));
  detail::page_handle const page = driver.create_page(0, 16_MiB).value();
  for (detail::address const at : {first, second}) {
    driver.map(0, at, 16_MiB, page);
    driver.grant_access(0, at, 16_MiB);
  }
  driver.release_page(0, page);
  write(stream.get(), pointer_to(first), 16_MiB, 7);
  driver.synchronize(on(stream));

  stall held{stream.get()};
  check(stream.get(), pointer_to(second), 16_MiB, 7);
  driver.unmap(0, first, 16_MiB);
  EXPECT_FALSE(held.was_forced());
  held.release();
  driver.synchronize(on(stream));

  driver.unmap(0, second, 16_MiB);
  driver.free_addresses(0, first, 64_GiB);
}

TEST_F(memory_contract, a_run_of_pages_of_any_sizes_opens_at_once_without_a_wait) {
  detail::address const begin = driver.reserve_addresses(0, 18_MiB, 2_MiB).value();
  std::vector<std::pair<detail::address, std::size_t>> const parts{{begin, 2_MiB},
                                                                   {begin + 2_MiB, 16_MiB}};
  stall held{stream.get()};
  for (auto const& [at, bytes] : parts) {
    detail::page_handle const page = driver.create_page(0, bytes).value();
    driver.map(0, at, bytes, page);
    driver.release_page(0, page);
  }
  driver.grant_access(0, begin, 18_MiB);
  EXPECT_FALSE(held.was_forced());
  held.release();
  write(stream.get(), pointer_to(begin), 18_MiB, 3);
  check(stream.get(), pointer_to(begin + 1_MiB), 2_MiB, 3);
  finish_all_work();
  for (auto const& [at, bytes] : parts) driver.unmap(0, at, bytes);
  driver.free_addresses(0, begin, 18_MiB);
}

TEST_F(memory_contract, copies_and_fills_agree_with_kernels) {
  detail::transfers& transfers = detail::active<detail::transfers>();
  auto const block = make_block(6);
  auto* const bytes = static_cast<char*>(block.get());
  std::string seen(6, ' ');
  write(stream.get(), bytes, 6, 'a');
  transfers.fill(on(stream), bytes + 1, std::byte{'b'}, 2);
  transfers.copy(on(stream), bytes + 4, "c", 1);
  check(stream.get(), bytes + 4, 1, 'c');
  transfers.copy(on(stream), seen.data(), bytes, 6);
  driver.synchronize(on(stream));
  EXPECT_EQ(seen, "abbaca");
}

}  // namespace
}  // namespace millpond::test
