#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/stream_ref.hpp>

#include <cstddef>
#include <cstdint>

/// @file
/// Hints for memory that migrates: managed memory, and system memory where the device reaches it.
/// On any other memory they do nothing.

namespace millpond {

/// Stands for the host where these take a device.
inline constexpr int host_location = -1;

/// Moves a range to a device or the host, in order on `stream`. Does nothing in a capture, or with
/// `stream_ref::none()`.
void prefetch(void const* begin, std::size_t bytes, int location, stream_ref stream);
/// The same for a span, a `device_uvector` or the like. As in RMM, the call may name the elements.
template <class Element = void, class Range>
void prefetch(Range const& range, int location, stream_ref stream) {
  prefetch(range.data(), range.size_bytes(), location, stream);
}

/// As `cudaMemoryAdvise`.
enum class memory_advice : std::uint8_t {
  read_mostly = 1,  ///< Each reader keeps a copy. The location is ignored.
  unset_read_mostly,
  preferred_location,
  unset_preferred_location,
  accessed_by,  ///< Stays mapped for the location, wherever it is.
  unset_accessed_by,
};

/// Takes effect at once, and stays with the pages after a free.
void advise(void const* begin, std::size_t bytes, memory_advice advice, int location);

}  // namespace millpond

#endif
