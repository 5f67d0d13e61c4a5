#include "core/address.hpp"
#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"

#include <millpond/adaptors/aligned_adaptor.hpp>
#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/adaptors/fallback_adaptor.hpp>
#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/thread_safe_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <map>
#include <thread>

namespace millpond {
namespace {

using detail::address_of;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::ThrowsMessage;

/// A user's resource at its plainest: made-up addresses, no alignment and no lock.
struct plain_resource {
  void* allocate(stream_ref /*stream*/, std::size_t bytes, std::size_t /*alignment*/) {
    if (bytes > 1_MiB) throw std::bad_alloc{};
    detail::address const at = next;
    std::this_thread::yield();
    next = at + bytes;
    live[at] = bytes;
    return detail::pointer_to(at);
  }
  void deallocate(stream_ref /*stream*/, void* block, std::size_t bytes,
                  std::size_t /*alignment*/) {
    EXPECT_EQ(live[address_of(block)], bytes);
    live.erase(address_of(block));
  }

  detail::address next = 1;
  std::map<detail::address, std::size_t> live;
};

limiting_adaptor<> pool_of(std::size_t bytes) { return {make_resource("pool"), bytes}; }

TEST(failure_callback, retries_while_the_callback_says_so) {
  stream const work;
  limiting_adaptor const limited = pool_of(0);
  int calls = 0;
  failure_callback_adaptor const retrying{limited, [&](std::size_t bytes, stream_ref stream) {
                                            EXPECT_EQ(stream, work.ref());
                                            if (++calls == 3) limited.set_limit(bytes);
                                            return calls <= 3;
                                          }};
  retrying.deallocate(work, retrying.allocate(work, 100), 100);
  EXPECT_EQ(calls, 3);
  EXPECT_THAT([&] { (void)retrying.allocate(work, 101); },
              ThrowsMessage<out_of_memory>(HasSubstr("failure_callback | limiting(100)")));
  EXPECT_THROW((void)retrying.allocate(work, 1, 3), std::invalid_argument);
  EXPECT_EQ(calls, 4);
}

TEST(failure_callback, may_allocate_and_free_and_is_not_entered_again) {
  std::optional<any_resource> stack;
  void* cached = nullptr;
  int calls = 0;
  auto const evict = [&](std::size_t bytes, stream_ref /*stream*/) {
    ++calls;
    EXPECT_THROW((void)stack->allocate_sync(bytes), out_of_memory);
    stack->deallocate_sync(stack->allocate_sync(10), 10);
    stack->deallocate_sync(cached, 90);
    return true;
  };
  stack = thread_safe_adaptor{failure_callback_adaptor{pool_of(100), evict}};
  cached = stack->allocate_sync(90);
  stack->deallocate_sync(stack->allocate_sync(100), 100);
  EXPECT_EQ(calls, 1);
}

TEST(failure_callback, holds_no_lock_so_threads_can_meet_in_it) {
  std::latch all_inside{8};
  failure_callback_adaptor const retrying{pool_of(0), [&](auto...) {
                                            all_inside.arrive_and_wait();
                                            return false;
                                          }};
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] { EXPECT_THROW((void)retrying.allocate_sync(1), out_of_memory); }};
  }
}

TEST(failure_callback, passes_on_what_the_callback_throws) {
  plain_resource plain;
  failure_callback_adaptor const retrying{
      plain, [](auto...) -> bool { throw std::runtime_error{"spilling failed"}; }};
  for (int round = 0; round < 2; ++round) {
    EXPECT_THROW((void)retrying.allocate(stream_ref{}, 2_MiB), std::runtime_error);
  }
  EXPECT_THROW((failure_callback_adaptor{plain, nullptr}), std::invalid_argument);
}

TEST(fallback, spills_and_frees_each_block_where_it_came_from) {
  limiting_adaptor const first = pool_of(100);
  limiting_adaptor const second = pool_of(100);
  fallback_adaptor const either{first, second};
  void* const kept = either.allocate_sync(80);
  void* const spilled = either.allocate_sync(70);
  EXPECT_EQ(second.used(), 70U);
  EXPECT_EQ(either.usage().live, 150U);
  EXPECT_THAT([&] { (void)either.allocate_sync(60); },
              ThrowsMessage<out_of_memory>(HasSubstr(either.describe())));
  either.deallocate_sync(kept, 80);
  either.deallocate_sync(spilled, 70);
  EXPECT_EQ(first.used() + second.used(), 0U);
}

TEST(fallback, takes_idle_memory_from_one_side_for_the_other) {
  limiting_adaptor const device{make_resource("cuda"), 100_MiB};
  fallback_adaptor const either{make_resource("limiting(64MiB) | pool", device), device};
  either.deallocate_sync(either.allocate_sync(60_MiB), 60_MiB);
  either.deallocate_sync(either.allocate_sync(80_MiB), 80_MiB);
  EXPECT_EQ(device.used(), 0U);
}

TEST(fallback, has_the_access_and_device_that_both_sides_have) {
  auto const pinned = make_resource<memory_access::host_device>("pinned");
  static_assert(decltype(fallback_adaptor{pinned, pinned})::access == memory_access::host_device);
  fallback_adaptor const mixed{pinned, make_resource("cuda")};
  EXPECT_EQ(mixed.share()->access(), memory_access::device);
  EXPECT_EQ(mixed.device(), current_device());
  if (device_count() > 1) {
    EXPECT_THROW((fallback_adaptor{mixed, make_resource("cuda", 1)}), std::invalid_argument);
  }
}

TEST(aligned, raises_the_alignment_from_the_threshold_up) {
  aligned_adaptor const aligned{make_resource("pool"), {.alignment = 64_KiB, .threshold = 1000}};
  std::vector<std::pair<void*, std::size_t>> blocks;
  int small_and_aligned = 0;
  for (std::size_t const bytes : {999, 999, 1000, 1000, 5000}) {
    void* const block = blocks.emplace_back(aligned.allocate_sync(bytes), bytes).first;
    EXPECT_TRUE(bytes < 1000 || is_aligned(address_of(block), 64_KiB));
    if (bytes < 1000 && is_aligned(address_of(block), 64_KiB)) ++small_and_aligned;
  }
  EXPECT_LT(small_and_aligned, 2);
  for (auto const& [block, bytes] : blocks) aligned.deallocate_sync(block, bytes);
  EXPECT_THROW((aligned_adaptor{aligned, 3}), std::invalid_argument);
}

TEST(aligned, pads_blocks_from_a_resource_that_ignores_alignment) {
  plain_resource plain;
  aligned_adaptor const aligned{plain, 4_KiB};
  void* const block = aligned.allocate(stream_ref{}, 100);
  EXPECT_TRUE(is_aligned(address_of(block), 4_KiB));
  auto const [start, bytes] = *plain.live.begin();
  EXPECT_LE(address_of(block) + 100, start + bytes);
  aligned.deallocate(stream_ref{}, block, 99);
  EXPECT_EQ(test::take_reports().size(), 1U);
  aligned.deallocate(stream_ref{}, block, 100);
  EXPECT_TRUE(plain.live.empty());
}

TEST(prefetch, moves_and_advises_only_memory_that_migrates) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  using detail::simulated::call_count;
  stream const work;
  auto const calls_through = [&](char const* text) {
    any_resource const stack = make_resource(text);
    std::pair const before{call_count("prefetch"), call_count("advise")};
    stack.deallocate(work, stack.allocate(work, 4_KiB), 4_KiB);
    stack.deallocate_sync(stack.allocate_sync(4_KiB), 4_KiB);
    return std::pair{call_count("prefetch") - before.first, call_count("advise") - before.second};
  };
  EXPECT_THAT(calls_through("prefetch | managed"), Pair(2, 0));
  EXPECT_THAT(calls_through("prefetch(to_host, read_mostly, accessed_by) | managed"), Pair(2, 4));
  EXPECT_THAT(calls_through("prefetch(read_mostly) | pool"), Pair(0, 0));
}

TEST(prefetch, a_failure_loses_no_block) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  any_resource const stack = make_resource("prefetch | pool | managed");
  detail::simulated::plan_failure({.call = "prefetch"});
  EXPECT_THROW((void)stack.allocate(stream{}, 4_KiB), cuda_error);
  detail::simulated::end_failure();
  EXPECT_EQ(stack.usage().live, 0U);
}

TEST(thread_safe, lets_threads_share_a_plain_resource) {
  plain_resource plain;
  thread_safe_adaptor const shared{plain};
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (int step = 0; step < 50; ++step) {
        shared.deallocate(stream_ref{}, shared.allocate(stream_ref{}, 2), 2);
      }
    }};
  }
  threads.clear();
  EXPECT_EQ(plain.next, 1 + 8 * 50 * 2U);
  EXPECT_THAT(thread_safe_adaptor(shared, {}).describe(), HasSubstr("thread_safe | thread_safe"));
}

}  // namespace
}  // namespace millpond
