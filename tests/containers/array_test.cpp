#include "containers/container_fixture.hpp"

#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_uvector.hpp>

#include <array>
#include <random>

namespace millpond::test {
namespace {

using array = container_fixture;

TEST_F(array, new_elements_are_value_initialised_even_in_used_memory) {
  device_array<int> values{3, 7, first, spy};
  values.resize(1);
  values.resize(2);
  values.resize(4, 5);
  EXPECT_THAT(values.to_host(), ElementsAre(7, 0, 5, 5));

  struct point {
    int x = 1;
    double y = 2;
  };
  point const last = device_array<point>{3000}.to_host().back();
  EXPECT_EQ(last.x, 1);
  EXPECT_EQ(last.y, 2);
}

TEST_F(array, an_empty_one_allocates_nothing_and_takes_its_resource_late) {
  device_array<int> values;
  device_array<int> const copy = values;
  scoped_resource const installed{spy};
  device_array<int> const none(0);
  values.clear();
  values.fill(1);
  EXPECT_TRUE(values.empty() && values.to_host().empty() && spy.allocations.empty());
  values.resize(1);
  EXPECT_EQ(spy.allocations.size(), 1);
}

TEST_F(array, reserves_clears_and_shrinks) {
  device_array<int> values{std::vector{1, 2}, first, spy};
  values.reserve(10);
  EXPECT_EQ(values.capacity(), 10);
  values.shrink_to_fit();
  EXPECT_EQ(values.capacity(), 2);
  EXPECT_THAT(values.to_host(), ElementsAre(1, 2));
  values.clear();
  EXPECT_EQ(values.size(), 0);
  EXPECT_EQ(values.capacity(), 2);
  values.shrink_to_fit();
  EXPECT_TRUE(spy.live.empty());
}

TEST_F(array, has_value_semantics) {
  device_array<int> original{std::vector{1, 2, 3}, first, spy};
  device_array<int> copy = original;
  device_array<int> assigned{9, second, spy};
  assigned = original;
  original.fill(4);
  EXPECT_THAT(copy.to_host(), ElementsAre(1, 2, 3));
  EXPECT_THAT(assigned.to_host(), ElementsAre(1, 2, 3));
  EXPECT_EQ(copy.stream(), first.ref());
  EXPECT_TRUE(copy.memory_resource() == original.memory_resource());
  EXPECT_EQ(assigned.stream(), second.ref());

  int const* const block = copy.data();
  assigned = std::move(copy);
  EXPECT_EQ(assigned.data(), block);
  copy = {5, 6, 7};
  EXPECT_THAT(copy.to_host(), ElementsAre(5, 6, 7));
}

TEST_F(array, copies_resize_their_destination) {
  device_array<int> values = std::vector{1, 2, 3};
  std::vector<int> host(7);
  values.copy_to(host);
  EXPECT_THAT(host, ElementsAre(1, 2, 3));

  device_array<int> other = values.view(1);
  EXPECT_THAT(other.to_host(), ElementsAre(2, 3));
  values.copy_to(other);
  EXPECT_EQ(other.size(), 3);
  other.copy_from(std::vector{8});
  values.copy_from(other);
  EXPECT_THAT(values.to_host(), ElementsAre(8));

  std::vector<bool> flags{true, false};
  device_array<bool> on_device = flags;
  on_device.append(true);
  on_device.copy_to(flags);
  EXPECT_THAT(flags, ElementsAre(true, false, true));
}

TEST_F(array, may_be_assigned_and_appended_a_view_of_itself) {
  device_array<int> values{std::vector{1, 2, 3}, first, spy};
  values = values.view(1);
  values.append(values);
  values.append(values.view(1, 1));
  values.append(std::vector{9});
  EXPECT_THAT(values.to_host(), ElementsAre(2, 3, 2, 3, 3, 9));
}

TEST_F(array, append_grows_geometrically_and_by_less_when_memory_is_short) {
  device_array<int> values{0, first, spy};
  std::vector<int> const expected = sequence<int>(129);
  spy.limit = expected.size() * sizeof(int);
  for (int const value : expected) values.append(value);
  EXPECT_EQ(values.to_host(), expected);
  EXPECT_EQ(spy.allocations.size(), 9);
}

TEST_F(array, a_failure_leaves_the_contents) {
  device_array<int> values{std::vector{1, 2}, first, spy};
  spy.limit = 8;
  EXPECT_THROW(values.resize(3), out_of_memory);
  EXPECT_THROW(values.append(3), out_of_memory);
  EXPECT_THROW((values = std::vector{4, 5, 6}), out_of_memory);
  EXPECT_THROW(values.resize(SIZE_MAX, second), std::invalid_argument);
  EXPECT_EQ(values.stream(), first.ref());
  EXPECT_THAT(values.to_host(), ElementsAre(1, 2));
}

TEST_F(array, given_a_stream_it_never_waits_to_change) {
  (void)device_array<int>{1000, 1, first, spy};
  stall held{first};
  device_array<int> values{2, first, spy};
  values.fill(1);
  values.resize(3, 2);
  values.append(std::vector{3, 4});
  device_array<int> copy = values;
  copy.view(1, 1).fill(9);
  copy.shrink_to_fit();
  EXPECT_FALSE(held.was_forced());
  held.release();
  EXPECT_THAT(copy.to_host(), ElementsAre(1, 9, 2, 3, 4));
}

TEST_F(array, given_no_stream_a_kernel_on_any_stream_may_follow) {
  device_array<std::uint8_t> values(4096);
  auto const expect_all = [&](std::uint8_t value) {
    check(first, values.data(), values.size(), value);
    EXPECT_THAT(take_faults(), ::testing::IsEmpty());
  };
  expect_all(0);
  values.fill(1);
  expect_all(1);
  values.resize(8192, 1);
  expect_all(1);
  values.view().fill(2);
  expect_all(2);
  values = std::vector<std::uint8_t>(100_KiB, 3);
  expect_all(3);
  values.append(3);
  expect_all(3);
  values.shrink_to_fit();
  expect_all(3);
  values = device_array<std::uint8_t>{10, 4, second};
  values.set_stream(stream_ref::none());
  expect_all(4);
}

TEST_F(array, a_copy_between_owners_orders_both) {
  device_array<int> source{2, first, spy};
  device_array<int> target{2, second, spy};
  {
    stall const held{first};
    source.fill(1);
    target = source;
    EXPECT_FALSE(can_finish(second));
  }
  EXPECT_THAT(target.to_host(), ElementsAre(1, 1));
  {
    stall const held{second};
    target.view().copy_from(source);
    source.fill(2);
    EXPECT_FALSE(can_finish(first));
  }
  EXPECT_THAT(target.to_host(), ElementsAre(1, 1));
}

TEST_F(array, a_call_on_another_stream_follows_the_last_one) {
  device_array<int> values{2, 1, first, spy};
  values.resize(3, 2, second);
  EXPECT_THAT(values.to_host(first), ElementsAre(1, 1, 2));
  values.fill(3, first);
  EXPECT_THAT(values.to_host(), ElementsAre(3, 3, 3));
}

TEST_F(array, copies_between_devices) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  device_array<int> const here{2, 6, stream_ref::legacy()};
  scoped_device const other{1};
  device_array<int> const there = here.view();
  EXPECT_EQ(there.memory_resource().device(), 1);
  EXPECT_THAT(there.to_host(), ElementsAre(6, 6));
}

TEST_F(array, pitched_rows_are_aligned_and_a_resize_keeps_the_overlap) {
  device_array_2d<int> grid{{2, 3}, first, spy};
  EXPECT_EQ(grid.pitch_bytes(), 128);
  grid.copy_from(std::vector{1, 2, 3, 4, 5, 6});
  grid.resize({3, 2}, 9);
  EXPECT_EQ(grid.extent(), (extent_2d{3, 2}));
  EXPECT_THAT(grid.to_host(), ElementsAre(1, 2, 4, 5, 9, 9));
  EXPECT_THAT((device_array_2d<int>{grid.view({1, 1})}.to_host()), ElementsAre(5, 9));
  EXPECT_THROW(grid.copy_from(std::vector{1, 2}), std::out_of_range);
  EXPECT_THROW(grid.resize({1_TiB, 1_TiB}), std::invalid_argument);
  grid.resize({0, 5});
  EXPECT_TRUE(grid.empty());
}

TEST_F(array, works_on_any_stack) {
  for (char const* const stack : {"cuda", "virtual", "async", "managed", "pool | pinned",
                                  "arena(8MiB)", "tracking | guard | pool"}) {
    device_array_2d<double> grid{{2, 3000}, 1.5, first, make_resource(stack)};
    grid.resize({3, 2});
    grid.view({0, 1}, {1, 1}).copy_from_host(std::vector{2.5});
    grid.shrink_to_fit();
    EXPECT_THAT(grid.to_host(), ElementsAre(1.5, 2.5, 1.5, 1.5, 0, 0)) << stack;
  }
}

TEST_F(array, may_be_taller_and_deeper_than_a_grid_and_span_many_pages) {
  MILLPOND_SKIP_UNLESS_GPU();
  for (extent_3d const sizes : {extent_3d{2, 140'000, 3}, extent_3d{140'000, 2, 3}}) {
    device_array_3d<int> volume{sizes, 0x01020304, first, spy.pool};
    EXPECT_TRUE(volume.to_host() == std::vector<int>(sizes.count(), 0x01020304));
    std::vector<int> const values = sequence<int>(sizes.count());
    volume.copy_from(values);
    volume.resize({sizes.depth(), sizes.height() + 1, 40});
    EXPECT_TRUE(volume.view({0, 0, 0}, sizes).to_host() == values);
  }
}

TEST_F(array, random_changes_in_three_dimensions_match_a_model) {
  using cell = std::array<int, 3>;
  std::mt19937 random{1};
  device_array_3d<cell> volume{{0, 0, 0}, first, spy.pool};
  std::vector<cell> model;
  for (int step = 1; step <= 150; ++step) {
    extent_3d const before = volume.extent();
    extent_3d const after{random() % 5, random() % 5, random() % 70};
    cell const value{step, -step, step % 2 == 0 ? step : 0};
    std::vector<cell> next(after.count(), value);
    for (std::size_t index = 0; index < next.size(); ++index) {
      std::size_t const x = index % after.width();
      std::size_t const y = index / after.width() % after.height();
      std::size_t const z = index / after.width() / after.height();
      if (x < before.width() && y < before.height() && z < before.depth()) {
        next[index] = model[(((z * before.height()) + y) * before.width()) + x];
      }
    }
    model = next;
    volume.resize(after, value);
    if (step % 7 == 0) volume.shrink_to_fit();
    if (step % 11 == 0) volume.reserve({5, 2, 40});
    if (step % 13 == 0) volume = device_array_3d<cell>{volume};
    ASSERT_TRUE(volume.to_host() == model) << step;
  }
}

}  // namespace
}  // namespace millpond::test
