#include "conformance/conformance.hpp"
#include "driver/transfers.hpp"
#include "support/own_streams.hpp"
#include "support/test_device.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <gmock/gmock.h>

#include <chrono>
#include <cstring>
#include <future>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

/// A stall for a resource that may wait for it on the host. That releases it at once on the
/// simulated device, but on the GPU only after seconds: so there a timer does.
class brief_stall {
 public:
  explicit brief_stall(stream_ref stream) : stall_{stream} {
    if (device_is_simulated()) return;
    timer_ = std::async(std::launch::async, [this] {
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
      stall_.release();
    });
  }

 private:
  stall stall_;
  std::future<void> timer_;
};

template <class Work>
void on_threads(int count, Work work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.push_back(std::async(std::launch::async, work, static_cast<std::uint8_t>(thread + 1)));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace

TEST_P(conformance, works_on_every_kind_of_stream) {
  stream const blocking;
  stream const non_blocking{stream_flags::non_blocking};
  raw_stream const raw = make_raw_stream();
  for (stream_ref const kind : {stream_ref::legacy(), stream_ref::per_thread(), blocking.ref(),
                                non_blocking.ref(), stream_ref{raw.get()}}) {
    for (std::uint8_t round = 1; round <= 2; ++round) use_a_block(kind, at_most(64_KiB), round);
    // Each kind is also the first.
    if (device_is_simulated()) tested_.emplace(confine_to_own_streams(GetParam().make()));
  }
}

TEST_P(conformance, synchronous_memory_is_ready_at_once) {
  std::size_t const bytes = at_most(1_MiB);
  stream const slow{stream_flags::non_blocking};
  stream const other{stream_flags::non_blocking};
  void* const first = tested().allocate(slow, bytes);
  brief_stall const held{slow};
  fill(slow, first, bytes, 1);
  tested().deallocate(slow, first, bytes);

  void* const block = tested().allocate_sync(bytes);
  if (reached_by(memory_access::host)) {
    std::memset(block, 2, bytes);
  } else {
    fill(other, block, bytes, 2);
  }
  slow.synchronize();
  expect_filled(other, block, bytes, 2);
  other.synchronize();
  tested().deallocate_sync(block, bytes);
}

TEST_P(conformance, host_memory_is_not_given_away_while_the_device_reads_it) {
  if (!reached_by(memory_access::host)) GTEST_SKIP() << "is not host memory";
  std::size_t const bytes = at_most(1_MiB);
  stream const slow{stream_flags::non_blocking};
  device_buffer copy{bytes, slow, cuda_resource{}};
  void* const source = tested().allocate_sync(bytes);
  std::memset(source, 1, bytes);
  brief_stall const held{slow};
  detail::active<detail::transfers>().copy({current_device(), slow}, copy.data(), source, bytes);
  tested().deallocate(slow, source, bytes);

  for (int round = 0; round < 2; ++round) {
    void* const next = tested().allocate_sync(bytes);
    std::memset(next, 2, bytes);
    tested().deallocate_sync(next, bytes);
    tested().trim();
  }
  check(slow, copy.data(), bytes, 1);
}

TEST_P(conformance, a_block_freed_behind_a_stall_stays_behind_it) {
  std::size_t const bytes = at_most(1_MiB);
  stream const known{stream_flags::non_blocking};
  raw_stream const raw = make_raw_stream();
  for (stream_ref const slow : {known.ref(), stream_ref{raw.get()}, stream_ref::per_thread()}) {
    stream const maker{stream_flags::non_blocking};
    stream const absorber{stream_flags::non_blocking};
    stream const taker{stream_flags::non_blocking};
    void* const first = tested().allocate(maker, bytes);
    order_after(slow, maker);
    brief_stall const held{slow};
    fill(slow, first, bytes, 1);
    tested().deallocate(slow, first, bytes);
    tested().deallocate(absorber, tested().allocate(absorber, bytes), bytes);

    void* const block = tested().allocate(taker, bytes);
    fill(taker, block, bytes, 2);
    slow.synchronize();
    expect_filled(taker, block, bytes, 2);
    tested().deallocate(taker, block, bytes);
  }
}

TEST_P(conformance, blocking_streams_may_use_the_legacy_streams_blocks_unannounced) {
  if (!reached_by(memory_access::device)) GTEST_SKIP() << "is not device memory";
  raw_stream const earlier = make_raw_stream(true);
  raw_stream const later = make_raw_stream(true);
  auto const take_turns = [&] {
    for (int round = 0; round < 80; ++round) {  // past the frees that are each fenced
      stream_ref const user = round % 2 == 0 ? earlier.get() : later.get();
      void* const block = tested().allocate(stream_ref::legacy(), 256);
      write(user, block, 256, 1);
      tested().deallocate(stream_ref::legacy(), block, 256);
    }
  };
  take_turns();
  // Now nothing may be recorded on the legacy stream.
  stream const of_this_thread;
  on_threads(1, [&](std::uint8_t) { take_turns(); });
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_P(conformance, a_stream_may_be_destroyed_with_work_pending) {
  std::size_t const bytes = at_most(1_MiB);
  raw_stream work = make_raw_stream();
  void* block = tested().allocate(work.get(), bytes);
  {
    brief_stall const held{work.get()};
    fill(work.get(), block, bytes, 1);
    tested().deallocate(work.get(), block, bytes);
    work.reset();
    work = make_raw_stream();  // most likely with the same handle
    block = tested().allocate(work.get(), bytes);
    fill(work.get(), block, bytes, 2);
  }
  finish_all_work();
  expect_filled(work.get(), block, bytes, 2);
  tested().deallocate(work.get(), block, bytes);
}

TEST_P(conformance, each_thread_has_its_own_default_stream) {
  std::size_t const bytes = at_most(1_MiB);
  stream_ref const own = stream_ref::per_thread();
  void* block = tested().allocate(own, bytes);
  {
    brief_stall const held{own};
    fill(own, block, bytes, 1);
    tested().deallocate(own, block, bytes);
    on_threads(1, [&](std::uint8_t /*thread*/) {
      block = tested().allocate(own, bytes);
      fill(own, block, bytes, 2);
      own.synchronize();
    });
  }
  own.synchronize();
  expect_filled(own, block, bytes, 2);
  tested().deallocate(own, block, bytes);
}

TEST_P(conformance, record_use_is_honoured_or_refused) {
  std::size_t const bytes = at_most(1_MiB);
  stream const owner{stream_flags::non_blocking};
  stream const known{stream_flags::non_blocking};
  raw_stream const raw = make_raw_stream();
  for (stream_ref const reader : {known.ref(), stream_ref{raw.get()}}) {
    void* const block = tested().allocate(owner, bytes);
    if (!traits().record_use) {
      EXPECT_THROW(tested().record_use(block, reader), std::logic_error);
      tested().deallocate(owner, block, bytes);
      continue;
    }
    fill(owner, block, bytes, 1);
    order_after(reader, owner);
    brief_stall const held{reader};
    expect_filled(reader, block, bytes, 1);
    tested().record_use(block, reader);
    tested().deallocate(owner, block, bytes);
    use_a_block(owner, bytes, 2);
  }
}

TEST_P(conformance, threads_allocate_and_free_each_others_blocks) {
  constexpr int threads = 8;
  std::size_t const bytes = at_most(4_KiB);
  std::vector<void*> handed_on(threads);
  on_threads(threads, [&](std::uint8_t thread) {
    stream const work{stream_flags::non_blocking};
    for (int round = 0; round < (device_is_simulated() ? 12 : 2); ++round)
      use_a_block(work, bytes, thread);
    std::vector<void*> empty(1000);
    for (void*& block : empty) block = tested().allocate(work, 0);
    for (void* const block : empty) tested().deallocate(work, block, 0);
    handed_on[thread % threads] = tested().allocate(work, bytes);
    fill(work, handed_on[thread % threads], bytes, thread % threads);
    work.synchronize();
  });
  on_threads(threads, [&](std::uint8_t thread) {
    raw_stream const work = make_raw_stream();
    expect_filled(work.get(), handed_on[thread - 1], bytes, thread - 1);
    tested().deallocate(work.get(), handed_on[thread - 1], bytes);
    use_a_block(work.get(), bytes, thread);
  });
}

TEST_P(conformance, works_with_another_device_current) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  std::size_t const bytes = at_most(1_MiB);
  stream const work;
  tested().trim();
  std::size_t const free_at_home = available_device_memory(0).free;
  void* const early = tested().allocate(work, bytes);
  scoped_device const elsewhere{1};
  std::size_t const free_elsewhere = available_device_memory(1).free;
  void* const late = tested().allocate(work, at_most(32_MiB));
  if (tested().device() != any_device) {
    EXPECT_EQ(available_device_memory(1).free, free_elsewhere);
  }
  tested().deallocate(work, early, bytes);
  tested().deallocate(work, late, at_most(32_MiB));
  tested().trim();
  EXPECT_EQ(current_device(), 1);
  if (device_is_simulated()) {
    EXPECT_EQ(available_device_memory(0).free, free_at_home);
  }
}

TEST_P(conformance, may_be_dropped_with_work_pending) {
  std::size_t const bytes = at_most(1_MiB);
  raw_stream const work = make_raw_stream();
  void* const block = tested().allocate(work.get(), bytes);
  brief_stall const held{work.get()};
  fill(work.get(), block, bytes, 1);
  expect_filled(work.get(), block, bytes, 1);
  tested().deallocate(work.get(), block, bytes);
  tested_.emplace(GetParam().make());
  stream const other{stream_flags::non_blocking};
  use_a_block(other, bytes, 2);
}

TEST_P(conformance, gives_all_its_memory_back) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  tested_.reset();
  finish_all_work();
  std::size_t const free_before = available_device_memory().free;
  tested_.emplace(GetParam().make());
  use_a_block(stream{}, at_most(3_MiB));
  tested_.reset();
  finish_all_work();
  EXPECT_GE(available_device_memory().free, free_before);
}

}  // namespace millpond::test
