#pragma once

#include <millpond/core/stream_ref.hpp>

#include <cstddef>

namespace millpond::bench {

/// Copies in order, with `thread_blocks` blocks of threads: a few leave room for other streams.
void launch_copy(cudaStream_t stream, void* to, void const* from, std::size_t bytes,
                 unsigned thread_blocks);
/// Copies from scattered places, which tries the address translation. `bytes` is a power of two.
void launch_gather(cudaStream_t stream, void* to, void const* from, std::size_t bytes,
                   unsigned thread_blocks);

}  // namespace millpond::bench
