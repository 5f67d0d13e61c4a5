#include "containers/container_fixture.hpp"

#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/pinned_vector.hpp>
#include <millpond/containers/pmr_resource.hpp>

#include <utility>

namespace millpond::test {
namespace {

using view = container_fixture;
using allocator = container_fixture;

static_assert(std::is_convertible_v<device_array<int>&, device_view<int>> &&
              std::is_convertible_v<device_uvector<int> const&, device_view<int const>> &&
              std::is_convertible_v<device_view<int>, device_view<int const>>);
static_assert(!std::is_convertible_v<device_array<int> const&, device_view<int>> &&
              !std::is_convertible_v<device_view<int const>, device_view<int>>);

TEST_F(view, covers_a_range_and_has_its_owners_stream) {
  device_array<int> values{5, first, spy};
  device_view<int> const middle = values.view(1, 3);
  EXPECT_EQ(middle.data(), values.data() + 1);
  EXPECT_EQ(middle.stream(), first.ref());
  EXPECT_EQ(std::as_const(values).view(2).size(), 3);
  EXPECT_TRUE(values.view(5).empty());
  middle.fill(7);
  middle.subview(2).zero();
  int const replacement = 4;
  middle.subview(0, 1).copy_from(&replacement);
  EXPECT_THAT(values.to_host(), ElementsAre(0, 4, 7, 0, 0));
}

TEST_F(view, a_bad_range_always_throws) {
  device_uvector<int> values{5, first, spy};
  EXPECT_THAT([&] { (void)values.view(6); },
              ThrowsMessage<std::out_of_range>(AllOf(HasSubstr("offset 6"), HasSubstr("5"))));
  EXPECT_THROW((void)values.view(6, 0), std::out_of_range);
  EXPECT_THROW((void)values.view(2, 4), std::out_of_range);
  EXPECT_THROW((void)values.view(2, SIZE_MAX), std::out_of_range);
  EXPECT_THROW((void)values.view(1, 2).subview(1, 2), std::out_of_range);
  EXPECT_THROW(values.view(1).copy_from(values.view(2)), std::out_of_range);

  device_array_2d<int> grid{{2, 3}, first, spy};
  EXPECT_THROW((void)grid.view({3, 0}), std::out_of_range);
  EXPECT_THROW((void)grid.view({0, 1}, {1, 3}), std::out_of_range);
  EXPECT_THROW((device_view_2d<int>{values.data(), {2, 2}, 4}), std::invalid_argument);
}

TEST_F(view, copies_between_views_that_overlap) {
  device_array<int> values{sequence<int>(5), first, spy};
  values.view(0, 4).copy_to(values.view(1));
  EXPECT_THAT(values.to_host(), ElementsAre(1, 1, 2, 3, 4));
}

TEST_F(view, fills_and_copies_boxes) {
  device_array_3d<short> volume{{2, 2, 3}, first, spy};
  volume.view({0, 1, 1}).fill(0x102);
  volume.view({0, 0, 0}, {2, 1, 1}).copy_from_host(std::vector<short>{5, 6});
  EXPECT_THAT(volume.to_host(), ElementsAre(5, 0, 0, 0, 0x102, 0x102, 6, 0, 0, 0, 0x102, 0x102));

  device_uvector<short> flat{12, second, spy};
  device_view_3d<short>{flat.data(), {2, 2, 3}, 6, second}.copy_from(volume);
  EXPECT_EQ(flat.to_host(), volume.to_host());
}

TEST_F(view, a_viewer_reaches_the_elements_and_a_checked_one_names_a_bad_index) {
  device_array_2d<int> grid{{2, 3}, first, spy};
  auto const viewer = grid.viewer<true>("grid");
  EXPECT_EQ(&viewer(1, 2), grid.view({1, 2}).data());
  EXPECT_EQ(&grid.cviewer<false>()(1, 2), grid.view({1, 2}).data());
  EXPECT_EQ(viewer.size(), 6);
  if (!device_is_simulated()) return;  // a second process is slow to start on a GPU
  EXPECT_DEATH(viewer(0, -1), "\"grid\": index -1 is out of range for size 3");
}

TEST_F(allocator, allocates_and_frees_on_its_stream_or_the_one_given) {
  stream_allocator<double> const doubles{first, spy};
  stream_allocator<int> const ints = doubles;
  ints.deallocate(ints.allocate(3), 3);
  ints.deallocate(ints.allocate(1, second), 1, second);
  EXPECT_EQ(spy.allocations.at(0).bytes, 12);
  EXPECT_EQ(spy.frees.at(0).stream, first.ref());
  EXPECT_EQ(spy.frees.at(1).stream, second.ref());
  EXPECT_TRUE(ints == doubles);
  EXPECT_FALSE(ints == stream_allocator<int>{});
  EXPECT_THROW((void)ints.allocate(SIZE_MAX), std::invalid_argument);
}

TEST_F(allocator, a_pinned_vector_is_a_vector_that_the_device_reaches) {
  pinned_vector<std::uint8_t> host = {3, 3};
  host.push_back(3);
  pinned_vector<std::uint8_t> const moved = std::move(host);
  host.assign(1, 4);  // NOLINT(bugprone-use-after-move)
  check(first, moved.data(), 3, 3);
  check(first, host.data(), 1, 4);
  EXPECT_THAT(take_faults(), ::testing::IsEmpty());
  EXPECT_EQ(host.memory_resource().describe(), "pool | pinned");
}

TEST_F(allocator, a_pinned_vector_may_be_dropped_while_its_stream_copies_it) {
  auto const pool = make_resource<memory_access::host_device>("pool | pinned");
  device_uvector<int> values{2, first, spy};
  (void)pinned_vector<int>{2, first, pool};
  stall held{first};
  {
    pinned_vector<int> const host{2, 1, first, pool};
    values.copy_from_host_async(host);
  }
  pinned_vector<int> const next{2, 2, first, pool};
  held.release();
  EXPECT_THAT(values.to_host(), ElementsAre(1, 1));
}

TEST_F(allocator, pmr_containers_live_in_a_stack) {
  pmr_resource resource{make_resource<memory_access::host>("pool | pinned")};
  {
    std::pmr::vector<int> const values({1, 2, 3}, &resource);
    EXPECT_THAT(values, ElementsAre(1, 2, 3));
    EXPECT_EQ(resource.stack().usage().live, 12);
  }
  void* const nothing = resource.allocate(0);
  EXPECT_NE(nothing, nullptr);
  resource.deallocate(nothing, 0);
  EXPECT_EQ(resource.stack().usage().live, 0);
  EXPECT_TRUE(resource == pmr_resource{resource.stack()});
  EXPECT_FALSE(resource == *std::pmr::new_delete_resource());
}

}  // namespace
}  // namespace millpond::test
