// CUDA announces no reset, and releases no user object in one. But it runs a context's host
// functions on a thread that the reset joins, and a thread's end can be seen. That is not
// documented, so it only prompts the library to ask for the context's id, which is.

#include "driver/cuda/context.hpp"
#include "driver/resets.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>

namespace millpond::detail::cuda {
namespace {

void watch_this_thread(void* /*unused*/) {
  thread_local absl::Cleanup const at_its_end = [] { suspect_reset(); };
}

}  // namespace

void set_reset_alarm() noexcept {
  bool const is_set = attempt([] {
    relaxed_capture_mode const relaxed;
    auto const& destroy = MILLPOND_CUDA(cuStreamDestroy, 4000);
    CUstream stream = nullptr;
    MILLPOND_CUDA(cuStreamCreate, 2000)(&stream, CU_STREAM_NON_BLOCKING);
    absl::Cleanup const drop = [&] { destroy.unchecked(stream); };
    // Not waited for: a host function of the program's could be waiting for this thread.
    MILLPOND_CUDA(cuLaunchHostFunc, 10000)(stream, &watch_this_thread, nullptr);
  });
  if (!is_set) suspect_reset();
}

}  // namespace millpond::detail::cuda
