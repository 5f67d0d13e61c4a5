#include "soak/soak.hpp"

#include "driver/resets.hpp"
#include "ordering/fence.hpp"
#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <gmock/gmock.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <list>
#include <mutex>

namespace millpond::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ContainsRegex;

pool_resource<> pool_with_cap(std::size_t cap) {
  return pool_resource{virtual_resource{}, {.max_size = cap}};
}

TEST(soak, finds_nothing_wrong_with_the_pool) {
  char const* const seconds =
      std::getenv("MILLPOND_SOAK_SECONDS");  // NOLINT(concurrency-mt-unsafe)
  pool_resource const pool = pool_with_cap(soak_cap);
  soak_result const result = soak(pool, 1s * (seconds != nullptr ? std::stod(seconds) : 2.5));
  std::cout << result;
  EXPECT_THAT(result.faults, testing::IsEmpty());
  EXPECT_EQ(result.false_shortages, 0U);
  EXPECT_FALSE(result.host_memory_grew());
  EXPECT_FALSE(result.events_grew());
  EXPECT_GT(result.blocks, 0U);
  EXPECT_FALSE(detail::is_reset_suspected) << "a false alarm would slow every later call";
  pool.trim();
  EXPECT_EQ(pool.usage().reserved, 0U);
}

/// A resource whose frees go through `spoil`, which returns the stream to free on.
struct spoilt_resource {
  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const {
    return upstream.allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) {
    std::unique_lock lock{mutex};
    stream = spoil(stream);
    lock.unlock();
    upstream.deallocate(stream, block, bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) const { upstream.record_use(block, stream); }

  any_resource upstream;
  std::function<stream_ref(stream_ref)> spoil;
  std::mutex mutex;
};

TEST(planted_fault, a_free_that_waits_for_nothing_corrupts_a_block) {
  // With no cap it gives no chunk back and refuses nothing, so the fault stays a wrong byte.
  spoilt_resource hasty{make_resource("pool | cuda"),
                        [](stream_ref /*stream*/) { return stream_ref::none(); }};
  EXPECT_THAT(soak(hasty, 3s).faults, Contains(ContainsRegex("are not all|nothing orders")));
}

TEST(planted_fault, a_cap_that_is_too_low_is_a_false_shortage) {
  EXPECT_GT(soak(pool_with_cap(soak_cap / 8), 3s).false_shortages, 0U);
}

TEST(planted_fault, leaks_of_events_and_host_memory_show_as_growth) {
  std::list<detail::fence> events;
  std::list<std::vector<char>> memory;
  spoilt_resource leaky{pool_with_cap(soak_cap), [&](stream_ref stream) {
                          // Once for each thread, so that each round leaks as much at any speed.
                          thread_local int left = 32;
                          for (; left != 0; --left) {
                            events.push_back(detail::fence::after({0, stream_ref::per_thread()}));
                            memory.emplace_back().reserve(64_KiB);
                          }
                          return stream;
                        }};
  soak_result const result = soak(leaky, 1500ms);
  EXPECT_TRUE(result.events_grew()) << result;
  EXPECT_TRUE(result.host_memory_grew()) << result;
}

}  // namespace
}  // namespace millpond::test
