#pragma once

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <optional>
#include <string_view>

namespace millpond::detail {

/// Reports a free that `stack` ignored. `live_bytes` is the size of the block there, if any is.
void report_bad_free(layer const& stack, void const* block, std::size_t bytes,
                     std::optional<std::size_t> live_bytes) noexcept;
/// The same, with a message that the layer wrote.
void report_ignored_free(std::string_view message) noexcept;

/// Throws `std::invalid_argument`, for a `record_use` of an address at which no live block starts.
[[noreturn]] void refuse_record_use(std::string_view stack, void const* block);

/// How often a free has been ignored on this thread.
inline thread_local constinit std::size_t ignored_frees = 0;

/// Frees a block, and returns false if `stack` ignored that: how an adaptor keeps its count right.
[[nodiscard]] inline bool try_deallocate(layer& stack, stream_ref stream, void* block,
                                         std::size_t bytes, std::size_t alignment) noexcept {
  std::size_t const& ignored = ignored_frees;
  std::size_t const before = ignored;
  stack.deallocate(stream, block, bytes, alignment);
  return ignored == before;
}

/// CUDA_ERROR_DEINITIALIZED: the process is ending, and CUDA has already freed everything.
inline constexpr int cuda_shut_down_code = 4;

}  // namespace millpond::detail
