// Adds up the rows of a pitched array in a kernel, and reads the sums back.

#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_uvector.hpp>

#include <cstdio>
#include <vector>

__global__ void add_rows(millpond::device_viewer<int> sums,
                         millpond::device_viewer<int const, 2> grid) {
  unsigned const row = threadIdx.x;
  for (std::size_t column = 0; column < grid.extent().width(); ++column) {
    sums[row] += grid(row, column);
  }
}

int main() {
  millpond::stream stream;

  millpond::device_array_2d<int> grid{{2, 2}, stream};
  grid.copy_from(std::vector{1, 2, 3, 4});
  grid.resize({2, 3}, 10);  // Keeps the overlap, and fills the new column.

  millpond::device_uvector<int> sums{2, stream};
  sums.zero();
  add_rows<<<1, 2, 0, stream>>>(sums.viewer("sums"), grid.cviewer("grid"));

  std::vector<int> const host = sums.to_host();  // The only wait.
  std::printf("%d %d\n", host[0], host[1]);
  return host == std::vector{13, 17} ? 0 : 1;
}
