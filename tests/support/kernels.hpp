#pragma once

#include <millpond/core/stream_ref.hpp>

#include <cstddef>
#include <cstdint>

/// The tests' kernels. Each of these launches one, and leaves any error with the runtime.
namespace millpond::test::kernels {

// These two live in pinned memory, where both sides see them.

struct failed_checks {
  unsigned count;
  void const* block;  ///< This and the rest are of the first.
  std::size_t bytes;
  std::uint8_t value;
};

struct stall_flags {
  int released;
  int forced;
};

void write(cudaStream_t stream, void* block, std::size_t bytes, std::uint8_t value);
void check(cudaStream_t stream, void const* block, std::size_t bytes, std::uint8_t value,
           failed_checks* failures);
void stall(cudaStream_t stream, stall_flags volatile* flags);

}  // namespace millpond::test::kernels
