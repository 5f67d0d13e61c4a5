// Uses the allocator through c10 alone, so that a release of PyTorch can be tried without the rest
// of its wheel. tools/check_torch_versions.py builds and runs it, for 2.11 and later.

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <thread>

extern "C" bool millpond_torch_install(bool shares_between_streams);
extern "C" void millpond_torch_snapshot(bool with_history, void (*take)(void const*, std::size_t));

// libtorch_cuda would call this, which no header declares.
namespace c10::cuda::_internal {                   // NOLINT(readability-identifier-naming)
void setHasPrimaryContext(bool (*)(DeviceIndex));  // NOLINT(readability-identifier-naming)
}

namespace {

namespace api = c10::cuda::CUDACachingAllocator;

constexpr std::size_t size = std::size_t{64} << 20U;

c10::DataPtr filled(int value) {
  c10::DataPtr made = api::get()->allocate(size);
  C10_CUDA_CHECK(cudaMemsetAsync(made.get(), value, size, c10::cuda::getCurrentCUDAStream()));
  return made;
}

int last_byte(c10::DataPtr const& block) {
  char byte = 0;
  C10_CUDA_CHECK(cudaDeviceSynchronize());
  C10_CUDA_CHECK(
      cudaMemcpy(&byte, static_cast<char*>(block.get()) + size - 1, 1, cudaMemcpyDeviceToHost));
  return static_cast<unsigned char>(byte);
}

/// Copies on another stream, after a pause.
void copy_late(c10::DataPtr const& to, c10::DataPtr const& from, c10::cuda::CUDAStream stream) {
  C10_CUDA_CHECK(cudaDeviceSynchronize());
  auto const pause = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds{100}); };
  C10_CUDA_CHECK(cudaLaunchHostFunc(stream, pause, nullptr));
  C10_CUDA_CHECK(cudaMemcpyAsync(to.get(), from.get(), size, cudaMemcpyDeviceToDevice, stream));
}

void keep_the_stream_rules(bool is_recorded) {
  c10::cuda::CUDAStream const reader = c10::cuda::getStreamFromPool();
  c10::DataPtr const copy = filled(0);
  c10::DataPtr source = filled(1);
  copy_late(copy, source, reader);
  if (is_recorded) api::recordStream(source, reader);
  source.clear();
  c10::cuda::CUDAStreamGuard const writer{is_recorded ? c10::cuda::getDefaultCUDAStream()
                                                      : c10::cuda::getStreamFromPool()};
  c10::DataPtr const next = filled(2);
  TORCH_CHECK(last_byte(copy) == 1 && last_byte(next) == 2);
}

void keep_a_graphs_memory() {
  c10::cuda::CUDAStream const stream = c10::cuda::getStreamFromPool();
  c10::cuda::CUDAStreamGuard const current{stream};
  c10::MempoolId_t const pool{1, 0};
  api::beginAllocateToPool(0, pool, [&](cudaStream_t each) { return each == stream.stream(); });
  C10_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  void const* const temporary = filled(3).get();
  c10::DataPtr const output = filled(4);
  TORCH_CHECK(output.get() == temporary);
  filled(5);
  cudaGraph_t graph = nullptr;
  C10_CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
  api::endAllocateToPool(0, pool);

  cudaGraphExec_t executable = nullptr;
  C10_CUDA_CHECK(cudaGraphInstantiate(&executable, graph));
  c10::DataPtr const bystander = filled(6);
  C10_CUDA_CHECK(cudaGraphLaunch(executable, stream));
  TORCH_CHECK(last_byte(output) == 4 && last_byte(bystander) == 6);
  C10_CUDA_CHECK(cudaGraphExecDestroy(executable));
  C10_CUDA_CHECK(cudaGraphDestroy(graph));
  api::releasePool(0, pool);
}

void leave_uncached_memory_to_pytorch() {
  api::enable(false);
  c10::DataPtr const uncached = filled(8);
  api::enable(true);
  TORCH_CHECK(uncached.get_deleter() != api::get()->raw_deleter() && last_byte(uncached) == 8);
}

void count_and_record() {
  auto const no_context = [] { return std::shared_ptr<c10::GatheredContext>{}; };
  api::recordHistory(true, no_context, 100, api::RecordContext::ALL, true, {});
  c10::DataPtr const kept = filled(7);
  TORCH_CHECK(api::getDeviceStats(0).allocated_bytes[0].current == size);
  static std::size_t bytes = 0;
  auto const take = [](void const* /*rows*/, std::size_t taken) { bytes = taken; };
  millpond_torch_snapshot(false, take);
  std::size_t const without_history = bytes;
  millpond_torch_snapshot(true, take);
  TORCH_CHECK(without_history != 0 && bytes > without_history);
}

bool runs_out_of_memory() {
  try {
    api::get()->allocate(std::size_t{1} << 50U);
  } catch (c10::OutOfMemoryError const&) {
    return true;
  }
  return false;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): a failed check ends the program with its message.
int main() {
  c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
  TORCH_CHECK(millpond_torch_install(false) && api::name() == "millpond");
  api::init(c10::cuda::device_count());
  for (bool const is_recorded : {false, true}) keep_the_stream_rules(is_recorded);
  keep_a_graphs_memory();
  leave_uncached_memory_to_pytorch();
  count_and_record();
  TORCH_CHECK(runs_out_of_memory() && api::getDeviceStats(0).num_ooms == 1);
}
