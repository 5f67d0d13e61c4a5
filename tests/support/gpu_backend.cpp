#include "core/immortal.hpp"
#include "driver/driver.hpp"
#include "support/backend.hpp"
#include "support/kernels.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace millpond::test {
namespace {

using namespace std::chrono_literals;

void require(cudaError_t result) {
  if (result == cudaSuccess) return;
  cudaGetLastError();
  throw cuda_error{result, cudaGetErrorString(result)};
}

template <class Condition>
bool holds_within(std::chrono::milliseconds timeout, Condition condition) {
  auto const deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

int device_of(stream_ref stream) {
  return stream.is_default() ? current_device() : detail::active_driver().device_of(stream);
}

/// Counts the graphs that have been destroyed and that CUDA has yet to release.
std::atomic<int> graphs_awaited{0};
std::atomic<bool> graph_has_gone{false};

class gpu_graph final : public graph_state {
 public:
  explicit gpu_graph(cudaGraph_t recorded) {
    cudaUserObject_t object = nullptr;
    require(cudaUserObjectCreate(
        &object, &graphs_awaited, [](void* /*count*/) { --graphs_awaited; }, 1,
        cudaUserObjectNoDestructorSync));
    require(cudaGraphRetainUserObject(recorded, object, 1, cudaGraphUserObjectMove));
    require(cudaGraphInstantiate(&executable_, recorded, 0));
    require(cudaGraphDestroy(recorded));
  }
  ~gpu_graph() override {
    ++graphs_awaited;
    graph_has_gone = true;
    cudaGraphExecDestroy(executable_);
  }

  void launch(stream_ref stream) override { require(cudaGraphLaunch(executable_, stream)); }

 private:
  cudaGraphExec_t executable_ = nullptr;
};

class gpu_stall final : public stall_state {
 public:
  explicit gpu_stall(kernels::stall_flags volatile& flags) : flags_{flags} {}

  void release() override { flags_.released = 1; }
  [[nodiscard]] bool was_forced() const override { return flags_.forced != 0; }

 private:
  kernels::stall_flags volatile& flags_;
};

class gpu_program final : public backend {
 public:
  gpu_program() { prepare(); }

  raw_stream make_raw_stream(bool blocking) override {
    cudaStream_t handle = nullptr;
    require(
        cudaStreamCreateWithFlags(&handle, blocking ? cudaStreamDefault : cudaStreamNonBlocking));
    return {handle, &cudaStreamDestroy};
  }

  void write(stream_ref stream, void* block, std::size_t bytes, std::uint8_t value) override {
    scoped_device const scope{device_of(stream)};
    kernels::write(stream, block, bytes, value);
    require(cudaGetLastError());
  }

  void check(stream_ref stream, void const* block, std::size_t bytes, std::uint8_t value) override {
    scoped_device const scope{device_of(stream)};
    kernels::check(stream, block, bytes, value, &shared_->failures);
    require(cudaGetLastError());
  }

  void order_after(stream_ref later, stream_ref earlier) override {
    cudaEvent_t event = nullptr;
    {
      scoped_device const scope{device_of(earlier)};
      require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
    std::shared_ptr<CUevent_st> const owner{event, &cudaEventDestroy};
    require(cudaEventRecord(event, earlier));
    require(cudaStreamWaitEvent(later, event));
  }

  void finish_all_work() override {
    for (int device = 0; device < device_count(); ++device) {
      scoped_device const scope{device};
      require(cudaDeviceSynchronize());
    }
    if (!graph_has_gone.exchange(false)) return;
    wait_for_released_graphs();
    // Nothing orders a graph's other callbacks before ours, or tells of a failed capture's.
    std::this_thread::sleep_for(5ms);
  }

  void wait_for_released_graphs() override {
    if (!holds_within(2s, [] { return graphs_awaited == 0; })) {
      throw cuda_error{cudaErrorTimeout, "CUDA did not release a destroyed graph"};
    }
  }

  void reset_device() override {
    require(cudaDeviceReset());
    prepare();
  }

  void cause_sticky_error() override {
    kernels::write(nullptr, nullptr, 1, 0);
    cudaDeviceSynchronize();
  }

  std::shared_ptr<stall_state> stall(stream_ref stream) override {
    kernels::stall_flags& flags = shared_->stalls[stalls_made_++ % shared_->stalls.size()];
    flags = {};
    scoped_device const scope{device_of(stream)};
    kernels::stall(stream, &flags);
    require(cudaGetLastError());
    return std::make_shared<gpu_stall>(flags);
  }

  bool can_finish(stream_ref stream) override {
    detail::device_stream const queried{device_of(stream), stream};
    return holds_within(100ms, [&] { return detail::active_driver().is_idle(queried); });
  }

  void begin_capture(stream_ref stream, capture_mode mode) override {
    constexpr std::array modes{cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
                               cudaStreamCaptureModeRelaxed};
    require(cudaStreamBeginCapture(stream, modes[static_cast<std::size_t>(mode)]));
  }

  void ignore_other_threads_captures() override {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
    require(cudaThreadExchangeStreamCaptureMode(&mode));
  }

  graph end_capture(stream_ref stream) override {
    cudaGraph_t recorded = nullptr;
    cudaError_t const ended = cudaStreamEndCapture(stream, &recorded);
    if (ended != cudaSuccess) graph_has_gone = true;
    require(ended);
    return std::make_shared<gpu_graph>(recorded);
  }

  void discard_capture(stream_ref stream) override {
    cudaGraph_t recorded = nullptr;
    graph_has_gone = true;
    require(cudaStreamEndCapture(stream, &recorded));
    require(cudaGraphDestroy(recorded));
  }

  std::vector<std::string> take_faults() override {
    kernels::failed_checks const failures = std::exchange(shared_->failures, {});
    if (failures.count == 0) return {};
    return {describe_failed_check(failures.block, failures.bytes, failures.value)};
  }

 private:
  struct shared_state {
    kernels::failed_checks failures;
    std::array<kernels::stall_flags, 1U << 16U> stalls;
    std::uint8_t scratch;
  };

  /// With the runtime alone, so that millpond learns nothing of a reset from this.
  void prepare() {
    void* pinned = nullptr;
    require(cudaHostAlloc(&pinned, sizeof(shared_state), cudaHostAllocPortable));
    shared_ = new (pinned) shared_state{};
    // CUDA loads a kernel at its first launch, and that can wait for a stall.
    shared_->stalls[0].released = 1;
    kernels::stall(nullptr, shared_->stalls.data());
    kernels::write(nullptr, &shared_->scratch, 1, 1);
    kernels::check(nullptr, &shared_->scratch, 1, 1, &shared_->failures);
    require(cudaDeviceSynchronize());
  }

  shared_state* shared_ = nullptr;
  std::atomic<std::size_t> stalls_made_{0};
};

}  // namespace

backend& gpu_backend() { return detail::immortal<gpu_program>(); }

}  // namespace millpond::test
