#include "containers/container_fixture.hpp"

#include <millpond/containers/device_scalar.hpp>
#include <millpond/containers/device_uvector.hpp>

#include <array>
#include <bit>
#include <iterator>
#include <ranges>

namespace millpond::test {
namespace {

using uvector = container_fixture;
using scalar = container_fixture;

static_assert(std::ranges::contiguous_range<device_uvector<int>>);
static_assert(std::random_access_iterator<device_uvector<int>::reverse_iterator>);
static_assert(!std::is_copy_constructible_v<device_uvector<int>> &&
              std::is_nothrow_move_assignable_v<device_uvector<int>>);
static_assert(!std::is_copy_constructible_v<device_scalar<int>> &&
              std::is_nothrow_move_assignable_v<device_scalar<int>>);

TEST_F(uvector, counts_in_elements) {
  device_uvector<int> values{10, first, spy};
  EXPECT_EQ(values.size(), 10);
  EXPECT_EQ(values.ssize(), 10);
  EXPECT_EQ(values.size_bytes(), 40);
  EXPECT_EQ(values.get(), values.data());
  EXPECT_EQ(values.element_ptr(3), values.data() + 3);
  EXPECT_EQ(values.cend() - values.cbegin(), 10);
  EXPECT_EQ(&*values.rbegin(), values.data() + 9);
  EXPECT_EQ(&values.crbegin()[9], values.data());
  EXPECT_EQ(values.rend() - values.rbegin(), 10);

  values.reserve(20, first);
  values.resize(5, first);
  EXPECT_EQ(values.capacity(), 20);
  values.shrink_to_fit(first);
  EXPECT_EQ(spy.allocations.back().bytes, 20);
}

TEST_F(uvector, reset_and_release_leave_it_empty) {
  EXPECT_FALSE(device_uvector<int>{});
  EXPECT_TRUE(device_uvector<int>{}.stream().is_legacy());
  device_uvector<int> values{4, first, spy};
  EXPECT_TRUE(values);
  values.reset();
  EXPECT_TRUE(!values && values.empty() && values.is_empty() && spy.live.empty());

  values.resize(2);
  EXPECT_EQ(spy.allocations.at(1).stream, first.ref());
  device_buffer const storage = values.release();
  EXPECT_EQ(storage.size(), 8);
  EXPECT_FALSE(values);
}

TEST_F(uvector, honours_an_alignment_above_the_default) {
  struct alignas(1024) wide {
    char byte;
  };
  scoped_resource const installed{spy};
  device_uvector<wide> values;
  values.resize(1, first);
  EXPECT_EQ(spy.allocations.at(0).alignment, 1024);
}

TEST_F(uvector, a_size_that_overflows_changes_nothing) {
  device_uvector<int> values{1, first, spy};
  EXPECT_THAT([&] { values.resize(SIZE_MAX / 4 + 1, second); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("overflows")));
  EXPECT_THROW((device_uvector<int>{SIZE_MAX, first, spy}), std::invalid_argument);
  EXPECT_EQ(values.size(), 1);
  EXPECT_EQ(values.stream(), first.ref());
}

TEST_F(uvector, sets_and_reads_elements) {
  device_uvector<int> values{3, first, spy};
  values.set_element(0, 5, first);
  values.set_element_async(1, 6, first);
  values.set_element_async(2, 7);
  EXPECT_EQ(values.front_element(first), 5);
  EXPECT_EQ(values.element(1), 6);
  EXPECT_EQ(values.back_element(first), 7);
  values.set_element_to_zero_async(1, first);
  EXPECT_THAT((device_uvector<int>{values, second, spy}.to_host()), ElementsAre(5, 0, 7));
}

TEST_F(uvector, set_element_waits_so_that_any_stream_may_follow) {
  device_uvector<std::uint8_t> values{1, first, spy};
  values.set_element(0, 5, first);
  check(second, values.data(), 1, 5);
  EXPECT_THAT(take_faults(), ::testing::IsEmpty());
}

TEST_F(uvector, a_bad_index_throws) {
  device_uvector<int> values{3, first, spy};
  EXPECT_THAT([&] { (void)values.element(4); },
              ThrowsMessage<std::out_of_range>(AllOf(HasSubstr("index 4"), HasSubstr("size 3"))));
  EXPECT_THROW(values.set_element(3, 1), std::out_of_range);
  EXPECT_THROW(values.set_element_async(3, 1), std::out_of_range);
  EXPECT_THROW(values.set_element_to_zero_async(3), std::out_of_range);
  values.resize(0);
  EXPECT_THROW((void)values.front_element(), std::out_of_range);
  EXPECT_THROW((void)values.back_element(), std::out_of_range);
}

TEST_F(uvector, values_arrive_bit_for_bit) {
  device_uvector<float> values{2, first, spy};
  for (std::uint32_t const bits : {0x80000000U, 0x7FC01234U}) {
    values.fill(std::bit_cast<float>(bits));
    values.set_element_async(1, std::bit_cast<float>(bits));
    EXPECT_EQ(std::bit_cast<std::uint32_t>(values.element(0)), bits);
    EXPECT_EQ(std::bit_cast<std::uint32_t>(values.element(1)), bits);
  }
}

TEST_F(uvector, holds_bools_and_types_with_no_default) {
  device_uvector<bool> flags{2, first, spy};
  flags.zero();
  flags.set_element(1, true);
  EXPECT_THAT(flags.to_host(), ElementsAre(false, true));

  struct id {
    explicit id(short given) : number{given} {}
    short number;
  };
  device_uvector<id> ids{2, first, spy};
  ids.fill(id{0x102});
  EXPECT_EQ(ids.element(0).number, 0x102);
  EXPECT_EQ(ids.to_host().at(1).number, 0x102);
}

template <std::size_t Size>
using blob = std::array<std::uint8_t, Size>;

template <std::size_t Size>
[[gnu::noinline]] void set_from_temporary(device_uvector<blob<Size>>& values) {
  blob<Size> value;
  value.fill(42);
  values.set_element_async(1, value);
}

template <std::size_t Size>
void expect_setter_needs_no_source(stream_ref on, resource_ref resource) {
  device_uvector<blob<Size>> values{2, on, resource};
  values.zero();
  {
    stall const held{on};
    set_from_temporary(values);
    scribble_on_stack();
    EXPECT_FALSE(held.was_forced());
  }
  EXPECT_THAT(values.element(1), Each(42));

  begin_capture(on);
  set_from_temporary(values);
  graph const setter = end_capture(on);
  scribble_on_stack();
  for (int round = 0; round < 2; ++round) {
    values.zero();
    launch(setter, on);
    EXPECT_THAT(values.element(1), Each(42));
    EXPECT_THAT(values.element(0), Each(0));
  }
}

TEST_F(uvector, a_setters_source_may_be_a_temporary_behind_a_stall_and_in_a_graph) {
  expect_setter_needs_no_source<3>(first, spy);
  expect_setter_needs_no_source<4>(first, spy);
  expect_setter_needs_no_source<1000>(first, spy);
}

TEST_F(uvector, set_element_may_be_captured_and_a_read_is_refused_without_harm) {
  device_uvector<double> values{1, first, spy};
  begin_capture(first);
  values.set_element(0, 4.2);
  EXPECT_THAT([&] { (void)values.element(0); },
              ThrowsMessage<std::logic_error>(HasSubstr("capturing")));
  launch(end_capture(first), first);
  EXPECT_EQ(values.element(0), 4.2);
}

TEST_F(scalar, holds_one_value) {
  device_scalar<double> value{first, spy};
  value.set_value_async(1.5, first);
  device_scalar<double> const copy{value, second, spy};
  value.set_value_to_zero_async(first);
  EXPECT_EQ(value.value(first), 0);
  EXPECT_EQ(copy.value(), 1.5);
  EXPECT_EQ(copy.size(), 1);
  EXPECT_TRUE(spy.live.contains(value.data()));
  value.set_stream(second);
  EXPECT_EQ(value.stream(), second.ref());
}

TEST_F(scalar, may_be_made_from_a_temporary_behind_a_stall) {
  (void)device_scalar<double>{first, spy};
  stall held{first};
  device_scalar<double> const value{1.0, first, spy};
  scribble_on_stack();
  EXPECT_FALSE(held.was_forced());
  held.release();
  EXPECT_EQ(value.value(first), 1.0);
}

}  // namespace
}  // namespace millpond::test
