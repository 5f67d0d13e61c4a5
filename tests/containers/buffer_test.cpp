#include "containers/container_fixture.hpp"
#include "core/address.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/containers/device_view.hpp>

#include <optional>
#include <thread>
#include <type_traits>

namespace millpond::test {
namespace {

using buffer = container_fixture;

static_assert(!std::is_copy_constructible_v<device_buffer> &&
              !std::is_copy_assignable_v<device_buffer> &&
              std::is_nothrow_move_constructible_v<device_buffer> &&
              std::is_nothrow_move_assignable_v<device_buffer>);

std::vector<std::uint8_t> contents(device_buffer const& bytes) {
  return device_view{static_cast<std::uint8_t const*>(bytes.data()), bytes.size(), bytes.stream()}
      .to_host();
}

TEST_F(buffer, allocates_and_frees_on_its_stream) {
  {
    device_buffer const bytes{100, first, spy};
    EXPECT_EQ(bytes.size(), 100);
    EXPECT_EQ(bytes.ssize(), 100);
    EXPECT_EQ(bytes.capacity(), 100);
    EXPECT_EQ(bytes.alignment(), default_alignment);
    EXPECT_FALSE(bytes.is_empty());
    EXPECT_EQ(bytes.stream(), first.ref());
    EXPECT_TRUE(bytes.memory_resource() == resource_ref{spy});
  }
  EXPECT_EQ(spy.allocations.at(0).stream, first.ref());
  EXPECT_EQ(spy.frees.at(0).stream, first.ref());
}

TEST_F(buffer, an_empty_one_allocates_nothing) {
  device_buffer bytes{0, first, spy};
  device_buffer const from_null{nullptr, 0, first, spy};
  device_buffer const copy{bytes, second, spy};
  bytes.shrink_to_fit(first);
  EXPECT_TRUE(bytes.is_empty());
  EXPECT_EQ(bytes.data(), nullptr);
  EXPECT_TRUE(spy.allocations.empty());
}

TEST_F(buffer, a_default_one_takes_its_resource_at_its_first_allocation) {
  device_buffer bytes;
  {
    scoped_resource const installed{spy};
    bytes.resize(8, first);
  }
  bytes.resize(16, first);
  EXPECT_EQ(spy.allocations.size(), 2);
}

TEST_F(buffer, copies_from_host_memory_device_memory_and_another_buffer) {
  auto const values = sequence<std::uint8_t>(1000);
  device_buffer const from_host{values.data(), values.size(), 1024, first, spy};
  device_buffer const from_device{from_host.data(), from_host.size(), first, spy};
  device_buffer const copy{from_host, second, spy};
  EXPECT_EQ(contents(from_device), values);
  EXPECT_EQ(contents(copy), values);
  EXPECT_EQ(copy.alignment(), 1024);
}

TEST_F(buffer, refuses_a_null_source_a_bad_alignment_and_an_impossible_size) {
  EXPECT_THROW((device_buffer{nullptr, 4, first, spy}), std::invalid_argument);
  EXPECT_THROW((device_buffer{std::size_t{0}, 3, first, spy}), std::invalid_argument);
  device_buffer bytes{4, first};
  EXPECT_THROW(bytes.resize(SIZE_MAX, first), out_of_memory);
  EXPECT_EQ(bytes.size(), 4);
}

TEST_F(buffer, growing_and_shrinking_keep_contents_and_alignment) {
  for (resource_ref const& resource : {resource_ref{spy}, resource_ref{spy.pool}}) {
    auto values = sequence<std::uint8_t>(300);
    device_buffer bytes{values.data(), values.size(), 4096, first, resource};
    bytes.reserve(40_MiB, first);
    EXPECT_EQ(bytes.capacity(), 40_MiB);
    EXPECT_TRUE(is_aligned(detail::address_of(bytes.data()), 4096));
    EXPECT_EQ(contents(bytes), values);

    void const* const reserved = bytes.data();
    bytes.resize(200, first);
    bytes.reserve(1, first);
    EXPECT_EQ(bytes.data(), reserved);

    bytes.shrink_to_fit(first);
    values.resize(200);
    EXPECT_EQ(bytes.capacity(), 200);
    EXPECT_TRUE(is_aligned(detail::address_of(bytes.data()), 4096));
    EXPECT_EQ(contents(bytes), values);
  }
}

TEST_F(buffer, grows_to_nine_tenths_of_a_cap) {
  device_buffer bytes{0, first, make_resource("pool(max=640MiB)")};
  constexpr std::size_t step = 64_MiB;
  auto const part = [&](std::size_t index) {
    return static_cast<std::byte*>(bytes.data()) + (index * step);
  };
  for (std::uint8_t index = 0; index < 9; ++index) {
    bytes.resize(bytes.size() + step, first);
    write(first, part(index), step, index);
  }
  for (std::uint8_t index = 0; index < 9; ++index) check(first, part(index), step, index);
  EXPECT_THAT(take_faults(), ::testing::IsEmpty());
}

TEST_F(buffer, a_failed_resize_leaves_the_contents) {
  auto const values = sequence<std::uint8_t>(64);
  device_buffer bytes{values.data(), values.size(), first, spy};
  spy.limit = 100;
  EXPECT_THROW(bytes.resize(101, first), out_of_memory);
  EXPECT_EQ(contents(bytes), values);
}

TEST_F(buffer, any_driver_call_of_a_resize_may_fail) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const values = sequence<std::uint8_t>(64);
  std::size_t nth = 0;
  for (bool failed = true; failed;) {
    device_buffer bytes{values.data(), values.size(), first, spy};
    detail::simulated::plan_failure({.nth = ++nth, .skip_releases = true});
    try {
      bytes.reserve(1000, second);
    } catch (cuda_error const&) {
      EXPECT_EQ(bytes.capacity(), 64);
    }
    failed = detail::simulated::end_failure().has_value();
    EXPECT_EQ(contents(bytes), values);
  }
  EXPECT_GT(nth, 4);
}

TEST_F(buffer, a_move_leaves_an_empty_usable_buffer) {
  device_buffer source{8, 512, first, spy};
  void const* const block = source.data();
  device_buffer target{4, first, spy};
  target = device_buffer{std::move(source)};
  EXPECT_EQ(target.data(), block);
  EXPECT_EQ(target.alignment(), 512);
  EXPECT_EQ(spy.frees.size(), 1);
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_EQ(source.capacity(), 0);
  source.resize(16, second);
  EXPECT_NE(source.data(), nullptr);
  // NOLINTEND(bugprone-use-after-move)
}

TEST_F(buffer, set_stream_moves_the_free) {
  {
    device_buffer bytes{8, first, spy};
    first.synchronize();
    bytes.set_stream(second);
  }
  EXPECT_EQ(spy.frees.at(0).stream, second.ref());
}

TEST_F(buffer, resizing_on_another_stream_follows_the_last_one) {
  device_buffer bytes{4096, first, spy};
  write(first, bytes.data(), 4096, 1);
  stall held{first};
  write(first, bytes.data(), 4096, 7);
  bytes.resize(8192, second);
  EXPECT_FALSE(can_finish(second));
  EXPECT_FALSE(held.was_forced());
  held.release();
  check(second, bytes.data(), 4096, 7);
  EXPECT_EQ(bytes.stream(), second.ref());
}

TEST_F(buffer, a_copy_orders_both_streams) {
  device_buffer const original{4096, first, spy};
  void* const block = const_cast<void*>(original.data());
  write(first, block, 4096, 7);
  stall held{second};
  device_buffer const copy{original, second, spy};
  write(first, block, 4096, 8);
  EXPECT_FALSE(can_finish(first));
  held.release();
  check(second, copy.data(), 4096, 7);
}

TEST_F(buffer, keeps_its_resource_and_its_stream_alive) {
  device_buffer bytes{4096, stream{}, make_resource("statistics | pool")};
  write(bytes.stream(), bytes.data(), 4096, 3);
  bytes.resize(8192);
  check(bytes.stream(), bytes.data(), 4096, 3);
  EXPECT_EQ(bytes.memory_resource().usage().live, 8192);
}

TEST_F(buffer, dropped_by_another_thread_it_stays_behind_its_own_threads_work) {
  std::optional<device_buffer> bytes{std::in_place, 4096, stream_ref::per_thread(), spy};
  write(stream_ref::per_thread(), bytes->data(), 4096, 1);
  stall held{stream_ref::per_thread()};
  check(stream_ref::per_thread(), bytes->data(), 4096, 1);
  std::thread{[&] {
    bytes.reset();
    device_buffer next{4096, stream_ref::per_thread(), spy};
    write(stream_ref::per_thread(), next.data(), 4096, 2);
  }}.join();
  EXPECT_TRUE(spy.frees.at(0).stream.is_legacy());
  EXPECT_TRUE(spy.frees.at(1).stream.is_per_thread());
}

TEST_F(buffer, stays_behind_the_work_of_a_thread_that_has_ended) {
  device_buffer bytes;
  std::optional<stall> held{std::in_place, first};
  std::thread{[&] {
    bytes = device_buffer{4096, stream_ref::per_thread(), spy};
    order_after(stream_ref::per_thread(), first);
    write(stream_ref::per_thread(), bytes.data(), 4096, 1);
  }}.join();
  bytes.resize(8192, second);
  check(second, bytes.data(), 4096, 1);
  held.reset();
  EXPECT_THAT(take_faults(), ::testing::IsEmpty());
}

TEST_F(buffer, stays_on_the_device_that_it_was_made_on) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  std::optional<device_buffer> bytes{std::in_place, 4096, stream_ref::legacy(), spy};
  write(stream_ref::legacy(), bytes->data(), 4096, 5);
  {
    scoped_device const other{1};
    bytes->resize(8192);
    EXPECT_EQ(current_device(), 1);
  }
  check(stream_ref::legacy(), bytes->data(), 4096, 5);
  scoped_device const other{1};
  bytes.reset();
  EXPECT_EQ(spy.allocations.at(1).device, 0);
  EXPECT_EQ(spy.frees.at(1).device, 0);
  EXPECT_EQ(current_device(), 1);
}

TEST_F(buffer, a_default_one_takes_its_device_at_its_first_allocation) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  device_buffer bytes;
  scoped_device const other{1};
  bytes.resize(8);
  EXPECT_EQ(bytes.memory_resource().device(), 1);
}

TEST_F(buffer, may_be_resized_in_a_capture_on_another_stream) {
  device_buffer bytes{4096, first, spy};
  write(first, bytes.data(), 4096, 9);
  begin_capture(second);
  bytes.resize(8192, second);
  check(second, bytes.data(), 4096, 9);
  launch(end_capture(second), second);
  EXPECT_THAT(take_faults(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace millpond::test
