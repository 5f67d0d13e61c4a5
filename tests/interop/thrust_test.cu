#include "containers/container_fixture.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_scalar.hpp>
#include <millpond/containers/pinned_vector.hpp>
#include <millpond/interop/device_vector.hpp>
#include <millpond/interop/exec_policy.hpp>
#include <millpond/interop/span.hpp>

#include <cub/device/device_reduce.cuh>
#include <thrust/copy.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>

#include <chrono>
#include <thread>

namespace millpond::test {
namespace {

using spans = container_fixture;

class algorithms : public container_fixture {
  void SetUp() override { MILLPOND_SKIP_UNLESS_GPU(); }

 protected:
  /// Numbers the elements from 1 with Thrust, and adds them with CUB.
  int number_and_add(int* begin, std::size_t size) {
    thrust::sequence(exec_policy_nosync{first, spy}, begin, begin + size, 1);
    device_scalar<int> sum{first, spy};
    std::size_t bytes = 0;
    EXPECT_EQ(cub::DeviceReduce::Sum(nullptr, bytes, begin, sum.data(), size, first), cudaSuccess);
    device_buffer scratch{bytes, first, spy};
    EXPECT_EQ(cub::DeviceReduce::Sum(scratch.data(), bytes, begin, sum.data(), size, first),
              cudaSuccess);
    return sum.value();
  }
};

TEST_F(spans, containers_and_views_convert) {
  device_uvector<int> values{4, first, spy};
  cuda::std::span<int> const all = values;
  cuda::std::span<int const> const read_only = std::as_const(values);
  EXPECT_EQ(all.data(), values.data());
  EXPECT_EQ(read_only.size(), 4);
  EXPECT_EQ(to_span(values.view(1)).size(), 3);

  device_array_3d<int> volume{{2, 3, 4}, first, spy};
  device_mdspan<int, 3> const whole = volume;
  cuda::std::mdspan<int const, cuda::std::dextents<int, 3>, cuda::std::layout_stride> const narrow =
      volume;
  auto const corner = to_mdspan(volume.view({1, 1, 1}));
  EXPECT_EQ(&whole(1, 2, 3), volume.view({1, 2, 3}).data());
  EXPECT_EQ(&narrow(1, 2, 3), &whole(1, 2, 3));
  EXPECT_EQ(&corner(0, 1, 2), &whole(1, 2, 3));
  EXPECT_EQ(corner.extent(2), 3);
}

TEST_F(algorithms, run_on_every_container) {
  device_buffer bytes{400, first, spy};
  device_uvector<int> uvector{100, first, spy};
  device_scalar<int> scalar{first, spy};
  device_array<int> array{100, first, spy};
  device_array_2d<int> grid{{2, 4}, first, spy};
  device_array_3d<int> volume{{2, 1, 4}, first, spy};
  pinned_vector<int> pinned{100, first};
  device_vector<int> vector(100);
  finish_all_work();

  EXPECT_EQ(number_and_add(static_cast<int*>(bytes.data()), 100), 5050);
  EXPECT_EQ(number_and_add(uvector.begin(), 100), 5050);
  EXPECT_EQ(number_and_add(scalar.data(), 1), 1);
  EXPECT_EQ(number_and_add(array.begin(), 100), 5050);
  EXPECT_EQ(number_and_add(array.view(90).begin(), 10), 55);
  EXPECT_EQ(number_and_add(grid.view({1, 0}).data(), 4), 10);
  EXPECT_EQ(number_and_add(volume.view({1, 0, 0}).data(), 4), 10);
  EXPECT_EQ(number_and_add(pinned.data(), 100), 5050);
  EXPECT_EQ(number_and_add(vector.data().get(), 100), 5050);
  EXPECT_THAT(grid.to_host(), ElementsAre(0, 0, 0, 0, 1, 2, 3, 4));
  EXPECT_EQ(pinned.back(), 100);
  EXPECT_EQ(vector.back(), 100);
}

TEST_F(algorithms, take_reverse_iterators) {
  device_uvector<int> values{3, first, spy};
  device_uvector<int> reversed{3, first, spy};
  values.copy_from_host(sequence<int>(3));
  thrust::copy(exec_policy{first}, values.crbegin(), values.crend(), reversed.begin());
  EXPECT_THAT(reversed.to_host(), ElementsAre(3, 2, 1));
}

TEST_F(algorithms, take_their_temporaries_from_the_policys_resource_on_its_stream) {
  device_array<int> const values{100, 2, first};
  EXPECT_EQ(thrust::reduce(exec_policy{first, spy}, values.begin(), values.end()), 200);
  ASSERT_FALSE(spy.allocations.empty());
  EXPECT_EQ(spy.allocations[0].stream, first.ref());
}

TEST_F(algorithms, do_not_wait_under_the_nosync_policy) {
  device_uvector<int> values{3, first, spy};
  thrust::sequence(exec_policy_nosync{first}, values.begin(), values.end(), 0);
  first.synchronize();
  stall held{first};
  thrust::sequence(exec_policy_nosync{first}, values.begin(), values.end(), 5);
  EXPECT_FALSE(held.was_forced());
  held.release();
  EXPECT_THAT(values.to_host(), ElementsAre(5, 6, 7));
}

TEST_F(algorithms, device_vector_draws_on_its_allocators_resource) {
  device_vector<int> values(2, 4, thrust_allocator<int>{stream_ref{}, spy});
  values.push_back(5);
  device_vector<int> other;
  other = std::move(values);
  EXPECT_EQ(other[2], 5);
  EXPECT_TRUE(spy.live.contains(other.data().get()));
}

TEST_F(algorithms, device_vector_fills_a_block_only_after_its_last_owner_s_work) {
  any_resource const pool = make_resource("pool");
  stream const side{stream_flags::non_blocking};
  thrust_allocator<int> const allocator{side, pool};
  void const* const block = device_vector<int>(100, 1, allocator).data().get();
  stall held{side};
  device_uvector<int>{100, side, pool}.fill(2);
  std::jthread const later{[&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    held.release();
  }};
  device_vector<int> const values(100, 3, allocator);
  side.synchronize();
  ASSERT_EQ(values.data().get(), block);
  EXPECT_EQ(values.back(), 3);
}

}  // namespace
}  // namespace millpond::test
