// How fast the GPU works on each allocator's memory.

#include "allocators/check.hpp"
#include "allocators/kernels.hpp"
#include "allocators/loads/script.hpp"
#include "allocators/tables/tables.hpp"
#include "harness/harness.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

namespace millpond::bench {
namespace {

/// Until the device has finished what `enqueue` gave it: the median of five runs, after one more.
double milliseconds_on_device(std::function<void()> const& enqueue) {
  std::vector<double> times;
  for (int run = 0; run <= 5; ++run) {
    double const time = milliseconds_of([&] {
      enqueue();
      check(cudaDeviceSynchronize());
    });
    if (run != 0) times.push_back(time);
  }
  return median(times);
}

using block_work = void (*)(cudaStream_t stream, void* to, void const* from, std::size_t bytes);

/// Moves 1 GiB, from each block to its twin.
double time_on_blocks(std::string const& stack, std::size_t block_size, block_work work) {
  stream const queue;
  any_resource const resource = make_resource(stack);
  std::size_t const pairs = 1_GiB / block_size;
  std::vector<void*> blocks;
  absl::Cleanup const free = [&] {
    for (void* const block : blocks) resource.deallocate(queue, block, block_size);
  };
  while (blocks.size() < 2 * pairs) {
    blocks.push_back(resource.allocate(queue, block_size));
    check(cudaMemsetAsync(blocks.back(), 0x5a, block_size, queue));
  }
  return milliseconds_on_device([&] {
    for (std::size_t i = 0; i < pairs; ++i) {
      work(queue, blocks[pairs + i], blocks[i], block_size);
    }
  });
}

void add_bandwidth_rows(std::string const& name, block_work work) {
  for (std::size_t const block_size : {1_GiB, 4_MiB}) {
    std::string const row =
        absl::StrCat(name, ", blocks of ", memory_amount{block_size}.describe());
    auto const add = [&](char const* column, char const* stack) {
      add_measurement({"bandwidth", row, column}, [=](benchmark::State& state) {
        state.counters["ms for 1 GiB"] = time_on_blocks(stack, block_size, work);
      });
    };
    add("millpond", "pool");
    add("cudaMalloc", "cuda");
  }
}

/// Each kernel has a block of its own and fills a small part of the GPU, so the streams can overlap
/// unless the allocator makes one wait for another.
double time_kernels_that_allocate(subject const& allocator, std::size_t stream_count) {
  std::vector<shared_stream> const streams = make_streams(allocator.streams, stream_count);
  auto const tested = allocator.make(std::nullopt);
  std::mt19937 random;
  return milliseconds_on_device([&] {
    for (std::size_t i = 0; i < 200; ++i) {
      stream_ref const queue = streams[i % streams.size()].ref;
      std::size_t const bytes = 16_MiB + random_size(random, 16_MiB);
      auto* const block = static_cast<std::byte*>(tested->allocate(queue, bytes));
      absl::Cleanup const free = [&] { tested->deallocate(queue, block, bytes); };
      launch_copy(queue, block, block + 8_MiB, 8_MiB, 8);
    }
  });
}

}  // namespace

void add_device_work_tables() {
  if (device_is_simulated()) return;

  constexpr unsigned whole_gpu = 2048;
  add_bandwidth_rows("cudaMemcpyAsync", [](auto stream, auto to, auto from, auto bytes) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  });
  add_bandwidth_rows("cudaMemsetAsync", [](auto stream, auto to, auto /*from*/, auto bytes) {
    check(cudaMemsetAsync(to, 0x5a, bytes, stream));
  });
  add_bandwidth_rows("copy kernel", [](auto stream, auto to, auto from, auto bytes) {
    launch_copy(stream, to, from, bytes, whole_gpu);
  });
  add_bandwidth_rows("gather kernel", [](auto stream, auto to, auto from, auto bytes) {
    launch_gather(stream, to, from, bytes, whole_gpu);
  });

  for (std::size_t const streams : {1, 4}) {
    for (subject const& allocator : general_allocators()) {
      if (allocator.streams == stream_kind::legacy) continue;
      add_measurement({"overlap", streams == 1 ? "1 stream" : "4 streams", allocator.name},
                      [=](benchmark::State& state) {
                        state.counters["ms for 200 kernels"] =
                            time_kernels_that_allocate(allocator, streams);
                      });
    }
  }
}

}  // namespace millpond::bench
