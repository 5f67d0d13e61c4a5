#define CUDA_API_PER_THREAD_DEFAULT_STREAM

#include <millpond/core/stream_ref.hpp>

namespace millpond::test {

// NOLINTNEXTLINE(misc-use-internal-linkage): streams_test.cpp calls it
stream_ref null_stream_in_per_thread_mode() { return stream_ref{cudaStream_t{}}; }

}  // namespace millpond::test
