#define MILLPOND_CHECKS

#include "containers/container_fixture.hpp"

#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_uvector.hpp>

#include <unistd.h>

#include <complex>

namespace millpond::test {
namespace {

class kernels : public container_fixture {
  void SetUp() override { MILLPOND_SKIP_UNLESS_GPU(); }
};

struct tally {
  int made, copied, moved, assigned, destroyed, misused;
};
__device__ tally counts;

tally take_counts() {
  finish_all_work();
  tally taken{};
  tally const none{};
  cudaMemcpyFromSymbol(&taken, counts, sizeof taken);
  cudaMemcpyToSymbol(counts, &none, sizeof none);
  finish_all_work();
  return taken;
}

/// Counts its calls on the device, where it also notices being moved as bytes or destroyed twice.
struct counted {
  __host__ __device__ counted(int given = 7) : value{given} { note(&tally::made); }
  __host__ __device__ counted(counted const& other) : value{other.value} { note(&tally::copied); }
  __host__ __device__ counted(counted&& other) noexcept : value{other.value} {
    note(&tally::moved);
  }
  __host__ __device__ counted& operator=(counted const& other) {
    value = other.value;
    note(&tally::assigned);
    return *this;
  }
  __host__ __device__ ~counted() {
    note(&tally::destroyed);
    *static_cast<counted* volatile*>(&self) = nullptr;
  }

  __host__ __device__ void note([[maybe_unused]] int tally::* what) {
#ifdef __CUDA_ARCH__
    atomicAdd(&(counts.*what), 1);
    if (self != this) atomicAdd(&counts.misused, 1);
#endif
  }

  int value;
  counted* self = this;
};

void expect_counts(int made, int copied, int moved, int assigned, int destroyed) {
  tally const seen = take_counts();
  EXPECT_THAT((std::vector{seen.made, seen.copied, seen.moved, seen.assigned, seen.destroyed,
                           seen.misused}),
              ElementsAre(made, copied, moved, assigned, destroyed, 0));
}

std::vector<int> values_of(std::vector<counted> const& elements) {
  std::vector<int> values;
  for (counted const& element : elements) values.push_back(element.value);
  return values;
}

TEST_F(kernels, constructors_copies_and_destructors_run_once_for_each_element) {
  {
    device_array<counted> elements{3, first, spy};
    expect_counts(3, 0, 0, 0, 0);
    elements.resize(5, counted{8});
    expect_counts(0, 2, 3, 0, 3);
    elements.resize(4);
    expect_counts(0, 0, 0, 0, 1);
    elements.view(0, 2).fill(counted{9});
    expect_counts(0, 0, 0, 2, 0);
    elements.append(counted{1});
    expect_counts(0, 1, 0, 0, 0);

    device_array<counted> copy = elements;
    expect_counts(0, 5, 0, 0, 0);
    EXPECT_THAT(values_of(copy.to_host()), ElementsAre(9, 9, 7, 8, 1));
    copy = std::vector<counted>(2);
    expect_counts(0, 2, 0, 0, 5);
    elements.view(3).copy_from(copy);
    expect_counts(0, 0, 0, 2, 0);
    copy = std::move(elements);
    expect_counts(0, 0, 0, 0, 2);
  }
  expect_counts(0, 0, 0, 0, 5);
}

TEST_F(kernels, a_pitched_resize_runs_them_once_too) {
  {
    device_array_3d<counted> volume{{2, 2, 3}, counted{1}};
    expect_counts(0, 12, 0, 0, 0);
    volume.resize({1, 3, 2});
    expect_counts(2, 0, 4, 0, 12);
    EXPECT_THAT(values_of(volume.to_host()), ElementsAre(1, 1, 1, 1, 7, 7));
  }
  expect_counts(0, 0, 0, 0, 6);
}

struct made_on_device {
  __device__ made_on_device() { atomicAdd(&counts.made, 1); }
};

TEST_F(kernels, a_constructor_may_exist_on_one_side_only) {
  device_array<made_on_device> const elements(1000);
  expect_counts(1000, 0, 0, 0, 0);
  EXPECT_THAT(device_array<std::complex<float>>(2).to_host(), Each(std::complex<float>{}));
}

__global__ void add_rows(device_viewer<int> sums, device_viewer<int const, 2> grid) {
  sums[threadIdx.x] = 0;
  for (std::size_t x = 0; x < grid.extent().width(); ++x) sums(threadIdx.x) += grid(threadIdx.x, x);
}

TEST_F(kernels, viewers_reach_the_elements) {
  device_array_2d<int> grid{{2, 3}, first, spy};
  grid.copy_from(sequence<int>(6));
  device_uvector<int> sums{2, first, spy};
  add_rows<<<1, 2, 0, first>>>(sums.viewer(), grid.viewer());
  EXPECT_THAT(sums.to_host(), ElementsAre(6, 15));
}

void overrun_and_exit() {
  dup2(STDERR_FILENO, STDOUT_FILENO);
  device_array_2d<int> grid{{3, 1}};
  device_array<int> sums(2);
  add_rows<<<1, 3>>>(sums.viewer().name("sums"), grid.cviewer("grid"));
  bool const trapped = cudaDeviceSynchronize() != cudaSuccess;
  std::fflush(stdout);
  _exit(trapped ? 3 : 0);
}

TEST_F(kernels, a_bad_index_prints_where_it_is_and_traps) {
  EXPECT_EXIT(
      overrun_and_exit(), ::testing::ExitedWithCode(3),
      R"("sums": index 2 is out of range for size 2.*block \(0, 0, 0\), thread \(2, 0, 0\))");
}

void start_in_a_capture_and_exit_with_statics() {
  static device_uvector<double> values;
  static device_array<counted> elements;
  stream const on;
  begin_capture(on);
  values.resize(100'000, on);
  values.fill(1.5);
  launch(end_capture(on), on);
  elements.resize(2);
  std::exit(values.back_element() == 1.5 ? 0 : 1);
}

TEST_F(kernels, a_first_fill_may_be_captured_and_containers_may_be_static) {
  EXPECT_EXIT(start_in_a_capture_and_exit_with_statics(), ::testing::ExitedWithCode(0), "^$");
}

TEST(kernels_on_the_simulated_device, are_refused_clearly) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  EXPECT_THAT([] { device_array<counted> const elements(1); },
              ThrowsMessage<std::logic_error>(HasSubstr("runs no kernels")));
}

}  // namespace
}  // namespace millpond::test
