// Any blocking stream may use a block of the legacy stream unannounced.

#include "ordering/device_wait.hpp"
#include "support/own_streams.hpp"
#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/pools/arena_resource.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/callback_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <gmock/gmock.h>

#include <array>
#include <functional>
#include <random>
#include <utility>

namespace millpond::test {
namespace {

stream_ref const legacy = stream_ref::legacy();

void make_and_drop(resource_ref pool, std::size_t bytes, int times) {
  while (times-- > 0) pool.deallocate(legacy, pool.allocate(legacy, bytes), bytes);
}

TEST(legacy_stream, orders_the_blocking_streams_that_use_a_block_in_turn) {
  struct held_block {
    void* memory = nullptr;
    std::size_t bytes = 0;
    std::size_t user = 0;
    std::uint8_t value = 0;
  };
  pool_resource const pool;
  std::array const users{make_raw_stream(true), make_raw_stream(true), make_raw_stream(true)};
  std::array<held_block, 8> held;
  auto const drop = [&](held_block const& block) {
    if (block.memory == nullptr) return;
    check(users[block.user], block.memory, block.bytes, block.value);
    pool.deallocate(legacy, block.memory, block.bytes);
  };
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  for (std::size_t const largest : {1_KiB, 64_KiB, 2_MiB}) {
    for (int round = 0; round < 1000; ++round) {
      held_block& block = held[random() % held.size()];
      drop(block);
      block = {.bytes = 1 + (random() % largest),
               .user = random() % users.size(),
               .value = static_cast<std::uint8_t>(round)};
      block.memory = pool.allocate(legacy, block.bytes);
      write(users[block.user], block.memory, block.bytes, block.value);
      if (random() % 300 == 0) validate_pools(pool);  // as `usage`, it merges all that was freed
    }
  }
  for (held_block const& block : held) drop(block);
  finish_all_work();
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST(legacy_stream, records_one_fence_for_many_small_frees) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  pool_resource const pool;
  make_and_drop(pool, 4_KiB, 200);
  std::size_t const before = detail::simulated::call_count("record");
  make_and_drop(pool, 4_KiB, 1000);
  EXPECT_LE(detail::simulated::call_count("record") - before, 20U);
  EXPECT_EQ(pool.usage().peak_reserved, 2_MiB);
}

TEST(legacy_stream, does_not_grow_a_pool_to_save_fences) {
  pool_resource const pool;
  make_and_drop(pool, 128_KiB, 200);
  std::array<void*, 16> blocks{};
  for (void*& block : blocks) block = pool.allocate(legacy, 128_KiB);
  EXPECT_EQ(pool.usage().peak_reserved, 2_MiB);
  for (void* const block : blocks) pool.deallocate(legacy, block, 128_KiB);
}

TEST(legacy_stream, packs_an_arena_as_tightly_as_other_streams_do) {
  arena_resource const arena{cuda_resource{}, 2_MiB};
  make_and_drop(arena, 2_MiB, 100);
  make_and_drop(arena, 4_KiB, 10);
  void* const small = arena.allocate(legacy, 4_KiB);
  EXPECT_NO_THROW(make_and_drop(arena, 2_MiB - 4_KiB, 1));
  arena.deallocate(legacy, small, 4_KiB);
}

TEST(legacy_stream, a_free_during_a_request_is_waited_for_if_it_cannot_be_fenced) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  cuda_resource const chunks;
  std::function<void()> instead_of_a_chunk;
  pool_resource const pool{callback_resource{
      [&](stream_ref stream, std::size_t bytes, std::size_t alignment) {
        if (!instead_of_a_chunk) return chunks.allocate(stream, bytes, alignment);
        instead_of_a_chunk();
        throw out_of_memory{{.requested = bytes}};
      },
      [&](stream_ref stream, void* chunk, std::size_t bytes, std::size_t alignment) {
        chunks.deallocate(stream, chunk, bytes, alignment);
      }}};
  raw_stream const earlier = make_raw_stream(true);
  raw_stream const later = make_raw_stream(true);
  void* first = pool.allocate(legacy, 64_MiB);
  write(earlier, first, 64_MiB, 1);
  instead_of_a_chunk = [&] {
    if (first == nullptr) return;
    detail::simulated::plan_failure({.call = "record", .persists = true});
    pool.deallocate(legacy, std::exchange(first, nullptr), 64_MiB);
  };
  void* const second = pool.allocate(legacy, 64_MiB);
  EXPECT_EQ(detail::simulated::end_failure(), "record");
  write(later, second, 64_MiB, 2);
  pool.deallocate(legacy, second, 64_MiB);
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST(legacy_stream, frees_during_a_growth_are_waited_for_if_they_cannot_be_fenced) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  pool_resource const pool{{.max_size = 256_MiB}};
  // It has to move, and the end that shares a page with its neighbour is freed on the way.
  device_buffer grown{101_MiB, legacy, pool};
  device_buffer const neighbour{4_MiB, legacy, pool};
  write(legacy, grown.data(), 101_MiB, 1);
  std::uint64_t const waits = detail::device_waits_begun();
  detail::simulated::plan_failure({.nth = 2, .call = "record", .persists = true});
  grown.resize(180_MiB);
  EXPECT_EQ(detail::simulated::end_failure(), "record");
  EXPECT_EQ(detail::device_waits_begun(), waits + 1);
  check(legacy, grown.data(), 101_MiB, 1);
}

}  // namespace
}  // namespace millpond::test
