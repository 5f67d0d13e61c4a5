// Which stack a free reaches, and how long each stack lives.

#include "c/c_fixture.hpp"
#include "c/listed_blocks.hpp"
#include "c/stack_handle.hpp"

#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/pools/arena_resource.hpp>

#include <array>
#include <atomic>
#include <memory>
#include <semaphore>
#include <sstream>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

/// `stack`, in a layer that keeps a copy of `token`.
any_resource watched_by(std::shared_ptr<int> const& token, any_resource const& stack) {
  return failure_callback_adaptor{stack, [token](std::size_t, stream_ref) { return false; }};
}

/// Installs a pool, and returns what expires with its stack.
std::weak_ptr<int> install_watched_pool() {
  auto const token = std::make_shared<int>();
  set_current_device_resource(watched_by(token, make_resource("pool")));
  return token;
}

/// A user's resource that is itself a user of the C interface.
struct forwarder {
  forwarder() { EXPECT_SUCCESS(millpond_stack_current(&below)); }
  forwarder(forwarder const&) = delete;
  forwarder& operator=(forwarder const&) = delete;
  ~forwarder() { millpond_stack_release(below); }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    void* block = nullptr;
    EXPECT_SUCCESS(millpond_stack_malloc_async(below, &block, bytes, alignment, stream));
    balance += bytes + alignment;
    return block;
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) {
    EXPECT_SUCCESS(millpond_free_async(block, stream));
    balance -= bytes + alignment;
  }

  millpond_stack* below = nullptr;
  std::size_t balance = 0;
};

TEST_F(c_interface, keeps_no_table_over_its_own_layers) {
  for (char const* const stack :
       {"pool", "tracking | binning | pool", "guard | arena(1MiB)", "async"}) {
    EXPECT_SUCCESS(millpond_configure(stack));
    void* const block = allocate(100);
    EXPECT_EQ(detail::listed_block_count, 0) << stack;
    EXPECT_SUCCESS(millpond_free(block));
  }
}

TEST_F(c_interface, a_replaced_stack_lives_until_its_last_block_is_freed) {
  std::weak_ptr<int> const first = install_watched_pool();
  void* const early = allocate(100);
  void* const late = allocate(100);
  std::weak_ptr<int> const second = install_watched_pool();
  EXPECT_SUCCESS(millpond_free_async(allocate(1), nullptr));
  std::jthread{[&] { EXPECT_SUCCESS(millpond_free(early)); }}.join();
  EXPECT_FALSE(first.expired());
  EXPECT_SUCCESS(millpond_free_async(late, nullptr));
  EXPECT_TRUE(first.expired());
  EXPECT_SUCCESS(millpond_configure("pool"));
  EXPECT_TRUE(second.expired());
}

TEST_F(c_interface, another_thread_lets_go_at_its_next_call_or_its_end) {
  for (bool const calls_again : {false, true}) {
    std::weak_ptr<int> const watched = install_watched_pool();
    std::binary_semaphore used{0};
    std::binary_semaphore replaced{0};
    std::jthread worker{[&] {
      EXPECT_SUCCESS(millpond_free_async(allocate(1), nullptr));
      used.release();
      replaced.acquire();
      if (!calls_again) return;
      void* const block = allocate(5);
      EXPECT_TRUE(watched.expired());
      EXPECT_EQ(live_bytes(), 5);
      EXPECT_SUCCESS(millpond_free(block));
    }};
    used.acquire();
    EXPECT_SUCCESS(millpond_configure("pool"));
    replaced.release();
    worker.join();
    EXPECT_TRUE(watched.expired());
  }
}

TEST_F(c_interface, an_idle_thread_holds_nothing_that_borrows_a_users_object) {
  forwarder own;
  std::ostringstream log;
  for (bool const is_log : {false, true}) {
    std::binary_semaphore used{0};
    std::binary_semaphore checked{0};
    std::jthread worker;
    auto const token = std::make_shared<int>();
    {
      scoped_resource const scope{
          watched_by(token, is_log ? any_resource{logging_adaptor{make_resource("pool"), log}}
                                   : make_resource("pool", own))};
      worker = std::jthread{[&] {
        EXPECT_SUCCESS(millpond_free_async(allocate(1), nullptr));
        used.release();
        checked.acquire();
      }};
      used.acquire();
    }
    EXPECT_EQ(token.use_count(), 1);
    EXPECT_EQ(own.balance, 0);
    checked.release();
  }
}

TEST_F(c_interface, a_block_goes_back_through_the_adaptors_that_it_came_through) {
  for (bool const is_pool_used_first : {false, true}) {
    any_resource const pool = make_resource("pool");
    tracking_adaptor const tracked{pool};
    set_current_device_resource(pool);
    void* const before = is_pool_used_first ? allocate(1) : nullptr;
    set_current_device_resource(tracked);
    void* const within = allocate(20);
    EXPECT_SUCCESS(millpond_free_async(before, nullptr));
    set_current_device_resource(pool);
    void* const after = allocate(300);
    EXPECT_EQ(tracked.outstanding_bytes(), 20);
    EXPECT_SUCCESS(millpond_free_async(within, nullptr));
    EXPECT_EQ(tracked.outstanding_bytes(), 0);
    EXPECT_SUCCESS(millpond_free_async(after, nullptr));
    EXPECT_EQ(live_bytes(), 0);
  }
}

TEST_F(c_interface, a_users_resources_get_the_size_and_alignment_back) {
  forwarder inner;
  scoped_resource const inner_scope{inner};
  forwarder outer;
  void* block = nullptr;
  {
    scoped_resource const outer_scope{outer};
    EXPECT_SUCCESS(millpond_stack_malloc_async(nullptr, &block, 100, 1024, nullptr));
  }
  EXPECT_EQ(outer.balance, 1124);
  EXPECT_SUCCESS(millpond_free_async(block, nullptr));
  EXPECT_EQ(outer.balance + inner.balance + live_bytes(inner.below), 0);
  EXPECT_EQ(millpond_free(block), MILLPOND_ERROR_BAD_FREE);
  EXPECT_EQ(take_reports().size(), 1);
}

TEST_F(c_interface, tells_a_block_from_the_region_that_begins_with_it) {
  void* region = nullptr;
  EXPECT_SUCCESS(millpond_malloc(&region, 1_MiB));
  {
    any_resource const pool = current_device_resource();
    scoped_resource const scope{arena_resource{region, 1_MiB}};
    void* const block = allocate(1_MiB);
    EXPECT_EQ(block, region);
    millpond_stack below{pool.share()};
    void* other = nullptr;
    EXPECT_SUCCESS(millpond_stack_malloc(&below, &other, 1, 0));
    EXPECT_SUCCESS(millpond_free_async(block, nullptr));
    EXPECT_EQ(live_bytes(), 0);
    EXPECT_SUCCESS(millpond_free(other));
  }
  EXPECT_SUCCESS(millpond_free(region));
}

TEST_F(c_interface, a_callback_may_free_and_replace_the_stack_that_called_it) {
  void* cached = nullptr;
  set_current_device_resource(failure_callback_adaptor{
      make_resource("limiting(1MiB) | pool"), [&](std::size_t, stream_ref) {
        EXPECT_SUCCESS(millpond_configure("pool"));
        return millpond_free(cached) == MILLPOND_SUCCESS;
      }});
  cached = allocate(1_MiB);
  void* const block = allocate(1_MiB);
  EXPECT_EQ(live_bytes(), 0);
  EXPECT_SUCCESS(millpond_free(block));
}

TEST_F(c_interface, a_handle_may_go_before_its_blocks_and_trim_reaches_them) {
  millpond_stack* stack = nullptr;
  EXPECT_SUCCESS(millpond_stack_create(&stack, "pool | cuda"));
  EXPECT_SUCCESS(millpond_stack_install(stack));
  any_resource const pool = current_device_resource();
  void* small = nullptr;
  EXPECT_SUCCESS(millpond_stack_malloc(stack, &small, 1, 0));
  EXPECT_SUCCESS(millpond_free(allocate(256_MiB)));
  millpond_stack_release(stack);
  EXPECT_SUCCESS(millpond_configure("pool"));
  EXPECT_GE(pool.usage().reserved, 256_MiB);
  EXPECT_SUCCESS(millpond_trim(nullptr));
  EXPECT_LT(pool.usage().reserved, 256_MiB);
  EXPECT_SUCCESS(millpond_free(small));
}

TEST_F(c_interface, threads_swap_blocks_while_the_stack_is_replaced) {
  std::array<std::atomic<void*>, 8> slots{};
  std::vector<std::weak_ptr<int>> stacks{install_watched_pool()};
  {
    std::vector<std::jthread> workers(3);
    for (std::jthread& worker : workers) {
      worker = std::jthread{[&](std::stop_token const& stop) {
        for (std::size_t step = 0; step < 200 || !stop.stop_requested(); ++step) {
          void* const older = slots[step % slots.size()].exchange(allocate(1 + (step % 5000)));
          EXPECT_SUCCESS(millpond_free_async(older, nullptr));
        }
      }};
    }
    while (stacks.size() < 20) {
      stacks.push_back(install_watched_pool());
      std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
  }
  for (void* const block : slots) EXPECT_SUCCESS(millpond_free(block));
  reset_current_device_resource();
  for (auto const& stack : stacks) EXPECT_TRUE(stack.expired());
}

}  // namespace
}  // namespace millpond::test
