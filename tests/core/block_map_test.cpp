#include "core/block_map.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>

namespace millpond::detail {
namespace {

TEST(address_table, agrees_with_a_standard_map_as_it_fills_and_empties) {
  address_table<int> table;
  std::map<address, int> expected;
  std::mt19937 random{1};
  for (int step = 0; step < 50'000; ++step) {
    address const key = (random() % 500) * 256;
    int const* const found = table.find(key);
    ASSERT_EQ(found != nullptr, expected.contains(key));
    if (found != nullptr) {
      ASSERT_EQ(*found, expected[key]);
    }
    bool const is_filling = step / 5000 % 2 == 0;
    if (is_filling && random() % 4 != 0) {
      table.insert_or_assign(key, step);
      expected[key] = step;
    } else if (expected.erase(key) != 0) {
      table.erase(key);
    }
    ASSERT_EQ(table.empty(), expected.empty());
  }
}

TEST(block_map, takes_another_threads_block_only_by_its_size) {
  block_map<char, shard_by::allocating_thread> blocks;
  void* const block = pointer_to(4096);
  std::thread{[&] { blocks.add(block, {100, 'a'}); }}.join();
  std::thread{[&] { blocks.add(block, {200, 'b'}); }}.join();

  EXPECT_EQ(blocks.take(block, 200).value().note, 'b');
  EXPECT_EQ(blocks.take(block, 200).value().bytes, 100);
  EXPECT_EQ(blocks.take(block, 100).value().note, 'a');
  EXPECT_FALSE(blocks.find(block));
}

}  // namespace
}  // namespace millpond::detail
