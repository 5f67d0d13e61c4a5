// The rule of PyTorch and CuPy: a freed block goes only to the stream that allocated it.

#include "support/own_streams.hpp"
#include "support/setting.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/find_layer.hpp>
#include <millpond/ordering/framework_streams.hpp>
#include <millpond/ordering/graph_group.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

using detail::framework_stream;
using detail::framework_streams;

struct block {
  void* memory;
  std::size_t bytes;
  std::size_t home;  ///< The stream that allocated it.
  std::uint8_t value;
};

/// A seeded program that drops blocks while other streams still read them, and is right only
/// because their own stream joins those before it allocates again.
class forking_program {
 public:
  forking_program(std::string_view stack, unsigned seed)
      : stack_{confine_to_own_streams(make_resource(stack))}, random_{seed} {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      if (live_.size() < 4 || (live_.size() < 12 && pick(2) == 0)) {
        allocate();
      } else {
        read_and_drop();
      }
      if (pick(200) == 0) stack_.trim();
    }
    while (!live_.empty()) read_and_drop();
    validate_pools(stack_);
    stack_.trim();
  }

  [[nodiscard]] memory_usage usage() const { return stack_.usage(); }

 private:
  static constexpr std::size_t stream_count = 4;

  std::size_t pick(std::size_t count) { return random_() % count; }
  [[nodiscard]] stream_ref raw(std::size_t index) const {
    return index == 0 ? stream_ref::legacy() : stream_ref{raw_.at(index - 1).get()};
  }
  framework_stream keeper(std::size_t index) { return streams_.find(raw(index), 0).stream; }

  void allocate() {
    std::size_t const home = pick(stream_count);
    for (std::size_t const reader : std::exchange(unjoined_.at(home), {})) {
      order_after(raw(home), raw(reader));
    }
    std::size_t const bytes = 1 + pick(pick(2) == 0 ? 64_KiB : 4_MiB);
    block const made{stack_.allocate(keeper(home).attached(), bytes), bytes, home,
                     static_cast<std::uint8_t>(pick(256))};
    write(raw(home), made.memory, bytes, made.value);
    live_.push_back(made);
  }

  void read_and_drop() {
    std::swap(live_[pick(live_.size())], live_.back());
    block const used = live_.back();
    live_.pop_back();
    std::size_t const reader = pick(stream_count);
    order_after(raw(reader), raw(used.home));
    check(raw(reader), used.memory, used.bytes, used.value);
    if (pick(4) == 0) {
      stack_.record_use(used.memory, raw(reader));
    } else {
      unjoined_.at(used.home).push_back(reader);
    }
    framework_stream const home = keeper(used.home);
    stack_.deallocate(pick(2) == 0 ? home.attached() : home.detached(), used.memory, used.bytes);
  }

  std::array<raw_stream, stream_count - 1> raw_{make_raw_stream(), make_raw_stream(),
                                                make_raw_stream()};
  framework_streams streams_;
  any_resource stack_;
  std::mt19937 random_;
  std::vector<block> live_;
  std::array<std::vector<std::size_t>, stream_count> unjoined_;
};

class framework_rule : public testing::TestWithParam<char const*> {};

INSTANTIATE_TEST_SUITE_P(stacks, framework_rule,
                         testing::Values("pool", "pool(max=56MiB)", "pool | cuda",
                                         "pool(max=56MiB, device_fence=false)", "arena(80MiB)",
                                         "binning | pool", "scratch | pool", "guard | pool",
                                         "async", "cuda", "statistics | limiting(1GiB) | pool"));

TEST_P(framework_rule, holds_in_programs_that_join_late) {
  for (unsigned seed = 0; seed < setting("MILLPOND_MODEL_SEEDS", 2); ++seed) {
    SCOPED_TRACE(seed);
    forking_program program{GetParam(), seed};
    program.run(300);
    EXPECT_THAT(take_faults(), testing::IsEmpty());
    EXPECT_EQ(program.usage().live, 0U);
  }
}

class framework_pool : public testing::Test {
 protected:
  framework_stream on(raw_stream const& stream) { return streams.find(stream.get(), 0).stream; }
  void* use_temporary(raw_stream const& stream, std::size_t bytes) {
    void* const memory = pool.allocate(on(stream).attached(), bytes);
    write(stream.get(), memory, 1_KiB, 1);
    pool.deallocate(on(stream).attached(), memory, bytes);
    return memory;
  }

  framework_streams streams;
  pool_resource<> pool;
  raw_stream first = make_raw_stream();
  raw_stream second = make_raw_stream();
};

TEST_F(framework_pool, never_waits_for_the_device_while_there_is_room) {
  use_temporary(first, 1_KiB);
  finish_all_work();
  std::vector<raw_stream> others;
  while (others.size() < 8) others.push_back(make_raw_stream());
  stall const held{second.get()};
  for (raw_stream const& each : others) {
    // Far more is idle than has ever been live, and each stream's pages move.
    for (std::size_t const bytes : {64_MiB, 96_MiB, 32_MiB}) use_temporary(each, bytes);
  }
  EXPECT_FALSE(held.was_forced());
  EXPECT_GE(pool.usage().reserved, 8 * 96_MiB);
}

TEST_F(framework_pool, lays_out_each_streams_ranges_so_that_they_merge) {
  std::vector<std::pair<framework_stream, void*>> blocks;
  for (int each = 0; each < 32; ++each) {
    framework_stream const own = on(each % 2 == 0 ? first : second);
    blocks.emplace_back(own, pool.allocate(own.attached(), 20_MiB));
  }
  for (auto const& [own, memory] : blocks) pool.deallocate(own.attached(), memory, 20_MiB);
  EXPECT_GE(pool.usage().largest_free_block, 16 * 20_MiB);
}

TEST_F(framework_pool, gives_a_silent_streams_memory_to_another_when_short) {
  pool.set_cap(128_MiB);
  use_temporary(first, 100_MiB);
  EXPECT_EQ(pool.shortages(), 0U);
  use_temporary(second, 100_MiB);
  EXPECT_EQ(pool.shortages(), 1U);
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_F(framework_pool, keeps_two_frameworks_apart_on_one_stream) {
  void* const dropped = use_temporary(first, 8_MiB);
  framework_streams other;
  framework_stream const theirs = other.find(first.get(), 0).stream;
  void* const memory = pool.allocate(theirs.attached(), 8_MiB);
  EXPECT_NE(memory, dropped);
  pool.deallocate(theirs.attached(), memory, 8_MiB);
  EXPECT_EQ(use_temporary(first, 8_MiB), dropped);
}

TEST_F(framework_pool, returns_a_block_to_its_stream_once_its_users_have_finished) {
  for (int step = 0; step < 100; ++step) {
    void* const batch = pool.allocate(on(first).attached(), 32_MiB);
    check(second.get(), batch, 0, 0);
    pool.record_use(batch, second.get());
    pool.deallocate(on(first).detached(), batch, 32_MiB);
    stream_ref{second.get()}.synchronize();
  }
  EXPECT_LE(pool.usage().peak_reserved, 64_MiB);
  EXPECT_EQ(pool.shortages(), 0U);
}

TEST_F(framework_pool, takes_a_free_after_the_stream_has_gone_and_its_handle_is_reused) {
  framework_stream const old = on(first);
  void* const memory = pool.allocate(old.attached(), 8_MiB);
  write(first.get(), memory, 8_MiB, 1);
  first.reset();
  first = make_raw_stream();
  pool.deallocate(old.detached(), memory, 8_MiB);
  EXPECT_NE(use_temporary(first, 8_MiB), memory);
  pool.trim();
  EXPECT_EQ(pool.usage().reserved, 0U);
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_F(framework_pool, stays_bounded_with_a_stream_or_thread_or_graph_for_each_request) {
  for (int request = 0; request < 100; ++request) {
    use_temporary(make_raw_stream(), 32_MiB);
    std::thread{[&] {
      framework_stream const own = streams.find(stream_ref::per_thread(), 0).stream;
      pool.deallocate(own.attached(), pool.allocate(own.attached(), 32_MiB), 32_MiB);
    }}.join();
    begin_capture(first.get());
    void* const output = pool.allocate(on(first).attached(), 32_MiB);
    discard_capture(first.get());
    pool.deallocate(on(first).attached(), output, 32_MiB);
    wait_for_released_graphs();
  }
  EXPECT_LE(pool.usage().peak_reserved, 512_MiB);
}

TEST_F(framework_pool, shares_a_graphs_dropped_output_with_the_next_in_its_group) {
  graph_group const group{"framework"};
  std::vector<graph> graphs;
  std::vector<void*> outputs;
  for (int each = 0; each < 2; ++each) {
    begin_capture(first.get());
    group.add(first.get());
    outputs.push_back(pool.allocate(on(first).attached(), 64_MiB));
    graphs.push_back(end_capture(first.get()));
    pool.deallocate(on(first).detached(), outputs.back(), 64_MiB);
  }
  EXPECT_EQ(outputs.front(), outputs.back());
}

TEST_F(framework_pool, lists_each_idle_byte_once) {
  void* const kept = pool.allocate(on(second).attached(), 3_MiB);
  void* const used = pool.allocate(on(second).attached(), 1_KiB);
  use_temporary(first, 5_MiB);
  pool.record_use(used, first.get());
  pool.deallocate(on(second).attached(), used, 1_KiB);

  std::vector idle = pool.idle_ranges();
  idle.emplace_back(static_cast<std::byte*>(kept), 3_MiB);
  std::ranges::sort(idle, {}, [](auto each) { return each.data(); });
  std::size_t total = 0;
  for (std::byte const* end = nullptr; auto const each : idle) {
    EXPECT_LE(std::exchange(end, each.data() + each.size()), each.data());
    total += each.size();
  }
  EXPECT_EQ(total, pool.usage().reserved);
  pool.deallocate(on(second).attached(), kept, 3_MiB);
}

}  // namespace
}  // namespace millpond::test
