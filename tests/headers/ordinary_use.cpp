// Must compile with no warning. Each designated initialiser leaves out all the other fields.

#include <millpond/millpond.hpp>
#include <millpond/testing/failing.hpp>
#include <millpond/testing/leak_check.hpp>

using namespace millpond;

void give_options() {
  stream const urgent{{.priority = -1}};
  stream const elsewhere{{.device = 1}};
  pool_resource const pool{{.max_size = 1_GiB}};
  pool_resource const over_cuda{cuda_resource{}, {.initial_size = 1_MiB}};
  async_resource const async{{.export_as = export_handle::none}};
  system_resource const with_headroom{{.headroom = 1_GiB}};
  system_resource const on_device{{.device = 0}};
  aligned_adaptor const aligned{pool, aligned_options{.threshold = 1_KiB}};
  binning_resource const bins{pool, {.max_size = 1_KiB}};
  fixed_size_resource const fixed{pool, fixed_size_options{.blocks_per_chunk = 4}};
  flight_recorder_adaptor const recorder{pool, {.calls = 16}};
  logging_adaptor const logged{pool, "run.csv", {.stacks = true}};
  prefetch_adaptor const prefetched{managed_resource{}, {.read_mostly = true}};
  tracking_adaptor const tracked{pool, {.quiet = true}};
  throw out_of_memory{{.requested = 1}};
}

void use_containers(stream_ref on, resource_ref resource = current_device_resource()) {
  device_uvector<int> values{4, on, resource};
  values.resize(8);
  prefetch(values, 0, on);
  prefetch<int>(values, 0, on);
  device_scalar<int> const scalar{1, on, make_resource("pool")};
  device_array_2d<float> grid{{2, 3}, on};
  grid.fill(1);
  pinned_vector<int> const staged{4, on};
}
