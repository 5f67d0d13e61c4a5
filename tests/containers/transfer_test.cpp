#include "containers/container_fixture.hpp"
#include "containers/queue_stream.hpp"
#include "containers/staging.hpp"

#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/pinned_vector.hpp>

#include <algorithm>
#include <cstring>
#include <thread>

namespace millpond::test {
namespace {

using transfer = container_fixture;
using bytes = std::vector<std::uint8_t>;
using detail::region;

template <class Source>
concept can_borrow = requires(device_uvector<int> values, Source&& source) {
  values.copy_from_host_async(std::forward<Source>(source));
};
static_assert(can_borrow<std::vector<int>&> && !can_borrow<std::vector<int>> &&
              !can_borrow<pinned_vector<int>>);

void scribble(std::span<std::uint8_t> host) { std::memset(host.data(), 0xEE, host.size()); }

TEST_F(transfer, every_size_arrives_and_the_source_is_done_with) {
  bytes const expected = sequence<std::uint8_t>(35_MiB + 3);
  for (std::size_t const size : {std::size_t{1}, std::size_t{4}, std::size_t{5}, 64_KiB, 64_KiB + 1,
                                 150_KiB, 1_MiB + 7, 9_MiB, expected.size()}) {
    device_uvector<std::uint8_t> values{size, first, spy};
    bytes host(expected.data(), expected.data() + size);
    values.copy_from_host(host);
    scribble(host);
    values.copy_to_host(host);
    EXPECT_EQ(std::memcmp(host.data(), expected.data(), size), 0) << size;
  }
}

TEST_F(transfer, a_pinned_source_is_done_with_too) {
  for (std::size_t const size : {std::size_t{100}, 100_KiB}) {
    bytes const expected = sequence<std::uint8_t>(size);
    pinned_vector<std::uint8_t> host(expected.begin(), expected.end());
    device_uvector<std::uint8_t> values{size, first, spy};
    values.copy_from_host(host);
    scribble(host);
    values.copy_to_host(host);
    EXPECT_TRUE(std::ranges::equal(host, expected));
  }
}

TEST_F(transfer, uploads_behind_a_stall_neither_wait_nor_share_staging_memory) {
  device_uvector<std::uint8_t> values{3_MiB, first, spy};
  bytes host(1_MiB);
  stall held{first};
  for (int part = 0; part < 3; ++part) {
    std::memset(host.data(), part, host.size());
    values.view(part * 1_MiB).copy_from_host(host);
  }
  EXPECT_FALSE(held.was_forced());
  held.release();
  for (int part = 0; part < 3; ++part) check(first, values.data() + (part * 1_MiB), 1_MiB, part);
}

TEST_F(transfer, uploads_go_on_when_the_staging_memory_is_used_up) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  device_uvector<std::uint8_t> values{20 * 100_KiB, first, spy};
  for (int part = 0; part < 20; ++part)
    values.view(part * 100_KiB).copy_from_host(bytes(100_KiB, part));
  for (int part = 0; part < 20; ++part)
    check(first, values.data() + (part * 100_KiB), 100_KiB, part);
}

TEST_F(transfer, threads_copy_at_once_on_their_own_streams) {
  bytes const expected = sequence<std::uint8_t>(9_MiB);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::size_t skipped = 0; skipped < 4; ++skipped) {
    threads.emplace_back([&, skipped] {
      device_uvector<std::uint8_t> values{8_MiB, stream_ref::per_thread(), spy.pool};
      values.copy_from_host(&expected[skipped], 8_MiB);
      EXPECT_EQ(std::memcmp(values.to_host().data(), &expected[skipped], 8_MiB), 0);
    });
  }
}

TEST_F(transfer, staging_cuts_a_pitched_region_anywhere_with_any_number_of_helpers) {
  device_uvector<std::uint8_t> room{2_MiB, first, spy};
  auto* const start = reinterpret_cast<std::byte*>(room.data());
  region const box{start + 3, 1001, 30, 50, 1100, 1100 * 33};
  bytes const source = sequence<std::uint8_t>(box.bytes());
  bytes expected(room.size());
  box.for_each_row([&](std::size_t slice, std::size_t row) {
    std::memcpy(&expected[box.row_at(slice, row) - start],
                &source[((slice * box.rows) + row) * box.width], box.width);
  });
  auto const on = detail::stream_of({first, any_device});
  for (detail::staging_plan const plan : {detail::staging_plan{7000, 0}, {300'000, 3}}) {
    room.zero();
    ASSERT_TRUE(detail::staged_upload(on, box, std::as_bytes(std::span{source}).data(), plan));
    EXPECT_TRUE(room.to_host() == expected);
    bytes back(source.size());
    ASSERT_TRUE(detail::staged_download(on, reinterpret_cast<std::byte*>(back.data()), box, plan));
    EXPECT_TRUE(back == source);
  }
}

TEST_F(transfer, a_short_copy_takes_the_start_and_an_overrun_names_both_sizes) {
  device_uvector<int> values{3, first, spy};
  values.zero();
  values.copy_from_host(std::vector{1, 2});
  std::vector<int> host(4, 9);
  values.copy_to_host(host.data(), 3, first);
  EXPECT_THAT(host, ElementsAre(1, 2, 0, 9));

  auto const overruns = ThrowsMessage<std::out_of_range>(AllOf(HasSubstr("4"), HasSubstr("3")));
  EXPECT_THAT([&] { values.copy_from_host(host); }, overruns);
  EXPECT_THAT([&] { values.copy_to_host(host); }, overruns);
  EXPECT_THAT([&] { values.copy_from_host_async(host); }, overruns);
  EXPECT_THAT([&] { values.copy_to_host_async(host); }, overruns);
  EXPECT_THROW(values.copy_from_host(nullptr, 1), std::invalid_argument);
}

TEST_F(transfer, async_copies_borrow_the_host_memory_and_do_not_wait) {
  pinned_vector<int> source{2, first};
  pinned_vector<int> target{2, first};
  device_uvector<int> values{2, first, spy};
  stall held{first};
  values.copy_from_host_async(source);
  values.copy_to_host_async(target);
  source[1] = 5;
  EXPECT_FALSE(held.was_forced());
  held.release();
  first.synchronize();
  EXPECT_THAT(target, ElementsAre(0, 5));
}

TEST_F(transfer, in_a_graph_async_copies_use_the_host_memory_at_each_launch_and_others_do_not) {
  pinned_vector<int> source{2, 1, first};
  pinned_vector<int> target{4, first};
  device_uvector<int> values{4, first, spy};
  begin_capture(first);
  values.copy_from_host_async(source);
  values.view(2).copy_from_host(source);
  values.copy_to_host_async(target);
  graph const copies = end_capture(first);
  for (int const value : {7, 8}) {
    source[0] = value;
    launch(copies, first);
    first.synchronize();
    EXPECT_THAT(target, ElementsAre(value, 1, 1, 1));
  }
}

TEST_F(transfer, fills_any_pattern_at_any_address_and_nothing_beside) {
  device_uvector<std::uint8_t> room{300_KiB, first, spy};
  detail::work_queue const queue{first, any_device};
  for (std::size_t const size : {1, 2, 3, 4, 8, 12, 16, 100, 20'001}) {
    bytes const pattern = sequence<std::uint8_t>(size);
    for (std::size_t const offset : {0, 1, 4}) {
      for (std::size_t const count : {std::size_t{3}, (250_KiB / size) + 1}) {
        bytes expected(room.size());
        for (std::size_t index = 0; index < count; ++index) {
          std::memcpy(expected.data() + offset + (index * size), pattern.data(), size);
        }
        room.zero();
        detail::fill(queue, region::of(room.data() + offset, count * size), pattern.data(), size);
        EXPECT_TRUE(room.to_host() == expected) << size << " " << offset << " " << count;
      }
    }
  }
}

TEST_F(transfer, a_fill_may_be_captured) {
  device_uvector<double> values{10'001, first, spy};
  begin_capture(first);
  values.fill(1.5);
  graph const filler = end_capture(first);
  values.zero();
  launch(filler, first);
  EXPECT_EQ(std::ranges::count(values.to_host(), 1.5), 10'001);
}

}  // namespace
}  // namespace millpond::test
