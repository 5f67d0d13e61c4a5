#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/containers/extent.hpp>
#include <millpond/driver/region.hpp>

#include <cstddef>
#include <cstdint>

/// What views and arrays do to elements, with the type erased so that it is compiled once.
namespace millpond::detail {

enum class element_op : std::uint8_t {
  value_initialise,
  construct_from_value,
  assign_value,
  copy_construct,
  move_construct,
  assign,
  destroy,
};

struct element_job {
  element_op op;
  region to;
  region from;                  ///< For the three that copy elements.
  void const* value = nullptr;  ///< On the host, for the two that repeat one.
};

struct element_type {
  std::size_t size;
  std::size_t alignment;
  bool is_trivially_copyable;
  bool is_trivially_destructible;
  /// Starts a kernel and returns a `cudaError_t`. Null if no job needs one.
  int (*launch)(cudaStream_t stream, element_job const& job);
};

/// Elements to copy from.
struct element_source {
  region bytes;
  work_queue const* owner = nullptr;  ///< Null for the host.
};

/// Runs a job by a copy or a fill if the type allows, and by its kernel if not.
void run(element_type const& type, work_queue const& queue, element_job const& job);

/// Runs `copy_construct` or `assign`, in order on `queue` and on the source's. The sides may
/// overlap; extents that differ are an `std::out_of_range`.
void copy_elements(element_type const& type, element_op op, work_queue const& queue,
                   region const& to, element_source const& from);

[[nodiscard]] inline box extent_of(region const& bytes, std::size_t element_bytes) noexcept {
  return {bytes.slices, bytes.rows, bytes.width / element_bytes};
}

/// Throws `std::invalid_argument` for a pitch below the width or a size that overflows.
[[nodiscard]] region pitched_region(void const* data, box sizes, std::size_t element_bytes,
                                    std::size_t row_pitch);
/// A null `count` is all that follows `offset`. A bad range is an `std::out_of_range`.
[[nodiscard]] region part_of(region const& whole, std::size_t element_bytes, box offset,
                             box const* count);
/// What a copy of `count` elements to or from the host covers: the start of one row, or all of
/// several. Any other count is an `std::out_of_range`.
[[nodiscard]] region host_copy_part(region const& whole, std::size_t element_bytes,
                                    std::size_t count);

[[nodiscard]] bool overlap(region const& left, region const& right) noexcept;
/// A pitch in elements, or `std::invalid_argument` if it is not a whole number of them.
[[nodiscard]] std::size_t stride_of(std::size_t pitch, std::size_t element_bytes);
[[noreturn]] void throw_bad_index(std::size_t index, std::size_t size);

}  // namespace millpond::detail

#endif
