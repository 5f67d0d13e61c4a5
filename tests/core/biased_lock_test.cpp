#include "core/biased_lock.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <thread>

namespace millpond::detail {
namespace {

constexpr std::size_t enough_for_a_bias = 10'000;

TEST(biased_lock, keeps_others_out_while_the_favoured_thread_holds_it) {
  biased_lock lock;
  for (std::size_t turn = 0; turn < enough_for_a_bias; ++turn) std::scoped_lock const held{lock};
  std::atomic<bool> has_entered = false;
  std::unique_lock held{lock};
  std::thread other{[&] {
    std::scoped_lock const own{lock};
    has_entered = true;
  }};
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  EXPECT_FALSE(has_entered);
  held.unlock();
  other.join();
}

TEST(biased_lock, loses_no_update_as_the_bias_comes_and_goes) {
  biased_lock lock;
  std::size_t count = 0;
  std::atomic<std::size_t> rounds = 0;
  constexpr std::size_t most_rounds = 100;
  auto const add_one = [&] {
    std::scoped_lock const held{lock};
    ++count;
  };
  auto const interrupt = [&] {
    for (std::size_t round = 1; round <= most_rounds; ++round) {
      while (rounds < round) std::this_thread::yield();
      add_one();
    }
  };
  {
    std::jthread const first{interrupt};
    std::jthread const second{interrupt};
    for (; rounds < most_rounds; ++rounds) {
      for (std::size_t turn = 0; turn < enough_for_a_bias; ++turn) add_one();
    }
  }
  EXPECT_EQ(count, most_rounds * (enough_for_a_bias + 2));
}

}  // namespace
}  // namespace millpond::detail
