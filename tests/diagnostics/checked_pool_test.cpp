#include "pools/sanitizer/checked_pool.hpp"

#include "diagnostics/matchers.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <algorithm>
#include <map>

namespace millpond::test {
namespace {

using detail::address;
using detail::address_of;

/// Holds the pool to the rules of `memory_checker`.
class strict_checker final : public detail::memory_checker {
 public:
  ~strict_checker() override { EXPECT_TRUE(heaps_.empty() && regions_.empty()); }

  heap_handle add_heap(int /*device*/, address begin, std::size_t bytes) noexcept override {
    EXPECT_TRUE(heaps_.emplace(begin, begin + bytes).second);
    return detail::pointer_to(begin);
  }
  void remove_heap(int /*device*/, heap_handle heap) noexcept override {
    EXPECT_EQ(open_bytes(address_of(heap), heaps_.at(address_of(heap))), 0);
    heaps_.erase(address_of(heap));
  }
  void add_region(int /*device*/, heap_handle heap, address begin,
                  std::size_t bytes) noexcept override {
    EXPECT_TRUE(address_of(heap) <= begin && begin + bytes <= heaps_.at(address_of(heap)));
    EXPECT_EQ(open_bytes(begin, begin + bytes), 0);
    regions_.emplace(begin, begin + bytes);
  }
  void remove_region(int /*device*/, address begin) noexcept override {
    EXPECT_EQ(regions_.erase(begin), 1);
  }

  /// How many bytes kernels may touch, of a block and the byte on each side.
  [[nodiscard]] std::size_t open_around(void* block, std::size_t bytes) const {
    return open_bytes(address_of(block) - 1, address_of(block) + bytes + 1);
  }

 private:
  [[nodiscard]] std::size_t open_bytes(address begin, address end) const {
    std::size_t bytes = 0;
    for (auto const& [from, to] : regions_) {
      bytes += std::clamp(to, begin, end) - std::clamp(from, begin, end);
    }
    return bytes;
  }

  std::map<address, address> heaps_;
  std::map<address, address> regions_;
};

struct checked_pool : ::testing::Test {
  pool_resource<> over(char const* upstream) {
    return pool_resource<>{detail::make_checked<detail::pool_layer>(
        make_resource(upstream).share(),
        [](detail::layer_share const& below) {
          return detail::make_pool(below, {.max_size = 64_MiB});
        },
        &checker)};
  }

  strict_checker checker;
  pool_resource<> pool = over("cuda");
  stream work;
};

TEST_F(checked_pool, opens_exactly_the_live_blocks) {
  std::array const blocks{pool.allocate(work, 1_KiB), pool.allocate(work, 1_KiB)};
  EXPECT_EQ(pool.usage().live, 2_KiB);
  for (void* const block : blocks) EXPECT_EQ(checker.open_around(block, 1_KiB), 1_KiB);
  pool.deallocate(work, blocks[0], 1_KiB + 256);
  EXPECT_THAT(take_reports(), ::testing::ElementsAre(reported(report_kind::bad_free, "has 1024")));
  for (void* const block : blocks) {
    pool.deallocate(work, block, 1_KiB);
    EXPECT_EQ(checker.open_around(block, 1_KiB), 0);
  }
}

TEST_F(checked_pool, looks_like_the_pool_and_holds_as_much) {
  EXPECT_EQ(pool.describe(), "pool(max=64MiB) | cuda");
  EXPECT_TRUE(*find_layer<pool_resource>(make_resource("tracking", pool)) == pool);
  pool.deallocate(work, pool.allocate(work, 64_MiB), 64_MiB);
}

TEST_F(checked_pool, leaves_alone_memory_that_the_checker_refuses) {
  for (char const* const upstream : {"virtual", "pool | cuda", "async"}) {
    auto const unchecked = over(upstream);
    void* const block = unchecked.allocate(work, 100);
    EXPECT_EQ(checker.open_around(block, 100), 0) << upstream;
    unchecked.deallocate(work, block, 100);
  }
}

TEST_F(checked_pool, keeps_a_graphs_blocks_open_until_they_are_reused) {
  void* const older = pool.allocate(work, 500);
  begin_capture(work);
  void* const first = pool.allocate(work, 4_KiB);
  write(work, first, 4_KiB, 1);
  pool.deallocate(work, first, 4_KiB);
  void* const second = pool.allocate(work, 100);
  pool.deallocate(work, older, 500);
  graph executable = end_capture(work);
  pool.deallocate(work, second, 100);
  EXPECT_EQ(checker.open_around(older, 500), 500);
  EXPECT_EQ(checker.open_around(first, 4_KiB), 4_KiB);

  executable.reset();
  finish_all_work();
  // A small block now lies in or near what the graph had.
  std::array<void*, 64> later{};
  for (void*& block : later) block = pool.allocate(work, 10);
  for (void* const block : later) {
    EXPECT_EQ(checker.open_around(static_cast<char*>(block) + 1, 9), 10);
    pool.deallocate(work, block, 10);
  }
}

}  // namespace
}  // namespace millpond::test
