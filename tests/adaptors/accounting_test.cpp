#include "support/test_device.hpp"

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <barrier>
#include <random>
#include <thread>

namespace millpond {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using counter = allocation_counter;

constexpr int thread_count = 8;

void on_threads(std::function<void()> const& work) {
  std::vector<std::jthread> threads(thread_count);
  for (std::jthread& thread : threads) thread = std::jthread{work};
}

void cycle(resource_ref through, std::size_t bytes) {
  through.deallocate_sync(through.allocate_sync(bytes), bytes);
}

/// Hands out no real memory, and grows any block.
class growing_layer final : public detail::layer {
 public:
  growing_layer() : layer{any_device, memory_access::device} {}
  void* allocate(stream_ref, std::size_t, std::size_t) override { return this; }
  void deallocate(stream_ref, void*, std::size_t, std::size_t) noexcept override {}
  void* grow(stream_ref, void*, std::size_t, std::size_t new_bytes, std::size_t) override {
    return new_bytes % 2 == 0 ? this : nullptr;
  }
  [[nodiscard]] std::string name() const override { return "growing"; }
};

any_resource growing() { return any_resource{detail::layer_share::make<growing_layer>()}; }

TEST(statistics, counts_bytes_and_blocks) {
  statistics_adaptor const counted{make_resource("limiting(1KiB) | pool")};
  void* const block = counted.allocate_sync(100);
  cycle(counted, 50);
  cycle(counted, 0);
  EXPECT_THROW(cycle(counted, 2_KiB), out_of_memory);
  EXPECT_EQ(counted.statistics().bytes, (counter{100, 150, 150}));
  EXPECT_EQ(counted.statistics().count, (counter{1, 2, 2}));
  counted.deallocate_sync(block, 100);
}

TEST(statistics, scopes_nest_and_overlap) {
  statistics_adaptor const counted{growing()};
  cycle(counted, 1000);
  void* const older = counted.allocate_sync(10);
  std::optional<statistics_scope> outer = counted.scope();
  cycle(counted, 500);
  statistics_scope const inner = counted.scope();
  cycle(counted, 20);
  counted.deallocate_sync(older, 10);
  EXPECT_EQ(outer->statistics().bytes, (counter{-10, 500, 520}));
  outer.reset();
  cycle(counted, 25);
  EXPECT_EQ(inner.statistics().bytes, (counter{-10, 20, 45}));
  EXPECT_EQ(inner.statistics().count, (counter{-1, 1, 2}));
  EXPECT_EQ(counted.statistics().bytes, (counter{0, 1000, 1555}));
}

TEST(statistics, matches_a_plain_count_as_threads_take_turns) {
  statistics_adaptor const counted{growing()};
  std::mutex turn;
  std::mt19937 random{1};
  std::vector<std::int64_t> live;
  counter expected;
  on_threads([&] {
    for (int step = 0; step < 2000; ++step) {
      if (step % 16 == 0) std::this_thread::yield();
      std::scoped_lock const lock{turn};
      if (!live.empty() && random() % 2 == 0) {
        counted.deallocate_sync(&turn, live.back());
        expected.current -= live.back();
        live.pop_back();
      } else {
        (void)counted.allocate_sync(live.emplace_back(1 + random() % 1000));
        expected.total += live.back();
        expected.peak = std::max(expected.peak, expected.current += live.back());
      }
      ASSERT_EQ(counted.statistics().bytes, expected);
    }
  });
}

TEST(statistics, eight_threads_cycling_one_size_end_at_zero) {
  statistics_adaptor const counted{make_resource("pool")};
  on_threads([&] {
    stream const work;
    for (int step = 0; step < 5000; ++step) counted.deallocate(work, counted.allocate(work, 8), 8);
  });
  allocation_statistics const seen = counted.statistics();
  EXPECT_EQ(seen.bytes.current, 0);
  EXPECT_EQ(seen.count.total, thread_count * 5000);
  EXPECT_LE(seen.count.peak, thread_count);
}

TEST(accounting, an_ignored_free_changes_no_count) {
  limiting_adaptor const limited{make_resource("pool"), 1000};
  statistics_adaptor const counted{limited};
  void* const block = counted.allocate_sync(600);
  allocation_statistics const before = counted.statistics();
  for (std::size_t const wrong : {0_KiB, 4_KiB, ~0_KiB}) counted.deallocate_sync(block, wrong);
  counted.deallocate_sync(nullptr, 600);
  EXPECT_EQ(test::take_reports().size(), 4U);
  EXPECT_EQ(counted.statistics(), before);
  EXPECT_EQ(limited.used(), 600U);
  EXPECT_THROW(cycle(counted, 401), out_of_memory);
  counted.deallocate_sync(block, 600);
}

TEST(accounting, follows_a_block_that_grows) {
  limiting_adaptor const limited{growing(), 1000};
  statistics_adaptor const counted{limited};
  void* const block = counted.allocate_sync(100);
  auto const grow_to = [&](std::size_t bytes) {
    return counted.share()->grow(stream_ref::none(), block, 100, bytes, default_alignment);
  };
  EXPECT_EQ(grow_to(1002), nullptr);
  EXPECT_EQ(grow_to(301), nullptr);
  EXPECT_EQ(grow_to(300), block);
  EXPECT_EQ(limited.used(), 300U);
  EXPECT_EQ(counted.statistics(), (allocation_statistics{{300, 300, 300}, {1, 1, 1}}));
}

TEST(limiting, allows_the_limit_and_not_a_byte_more) {
  limiting_adaptor const limited{make_resource("pool"), 1_KiB};
  void* const block = limited.allocate_sync(1000);
  cycle(limited, 24);
  EXPECT_THAT([&] { cycle(limited, 25); },
              ThrowsMessage<out_of_memory>(AllOf(HasSubstr("limiting(1KiB) | pool"),
                                                 HasSubstr("live 1000 B, cap 1.00 KiB"))));
  limited.deallocate_sync(block, 1000);
}

TEST(limiting, a_failure_below_costs_no_budget) {
  limiting_adaptor const limited{limiting_adaptor{growing(), 10}, 100};
  EXPECT_THROW(cycle(limited, 50), out_of_memory);
  EXPECT_EQ(limited.used(), 0U);
}

TEST(limiting, the_limit_can_change) {
  limiting_adaptor const limited{growing(), 300};
  void* const block = limited.allocate_sync(100);
  (void)limited.allocate_sync(200);
  limited.set_limit(150);
  limited.deallocate_sync(block, 100);
  EXPECT_EQ(limited.used(), 200U);
  EXPECT_THROW(cycle(limited, 1), out_of_memory);
  limited.deallocate_sync(block, 200);
  cycle(limited, 150);
  EXPECT_THROW(cycle(limited, 151), out_of_memory);
  limited.set_limit(~std::size_t{0});
  cycle(limited, 1_TiB);
}

TEST(limiting, is_exact_under_threads) {
  constexpr int fitting = 1001;
  limiting_adaptor const limited{growing(), fitting * 7};
  std::atomic<int> granted{0};
  std::barrier round_ends{thread_count,
                          [&]() noexcept { EXPECT_EQ(granted.exchange(0), fitting); }};
  std::barrier all_freed{thread_count};
  on_threads([&] {
    for (int round = 0; round < 20; ++round) {
      int own = 0;
      try {
        for (;; ++own) (void)limited.allocate_sync(7);
      } catch (out_of_memory const&) {
        granted += own;
      }
      round_ends.arrive_and_wait();
      while (own-- != 0) limited.deallocate_sync(&granted, 7);
      all_freed.arrive_and_wait();
    }
  });
  EXPECT_EQ(limited.used(), 0U);
}

TEST(limiting, a_reservation_holds_budget_until_its_last_copy_goes) {
  limiting_adaptor const limited{growing(), 1000};
  std::optional<any_resource> task = limited.reserve(600);
  EXPECT_THROW((void)limited.reserve(401), out_of_memory);
  void* const rest = limited.allocate_sync(400);
  cycle(*task, 600);
  limited.deallocate_sync(rest, 400);
  EXPECT_THAT([&] { cycle(*task, 601); }, ThrowsMessage<out_of_memory>(HasSubstr("reservation")));

  void* const result = task->allocate_sync(50);
  task.reset();
  EXPECT_EQ(limited.used(), 50U);
  limited.deallocate_sync(result, 50);
  cycle(limited, 1000);
}

TEST(limiting, a_reservation_can_be_resized) {
  limiting_adaptor const limited{growing(), 1000};
  {
    limiting_adaptor const task = limited.reserve(100);
    task.set_limit(900);
    EXPECT_THROW(task.set_limit(1001), out_of_memory);
    void* const block = task.allocate_sync(300);
    task.set_limit(0);
    EXPECT_EQ(limited.used(), 300U);
    task.deallocate_sync(block, 300);
  }
  EXPECT_EQ(limited.used(), 0U);
}

}  // namespace
}  // namespace millpond
