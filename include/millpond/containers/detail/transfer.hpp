#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/driver/region.hpp>

#include <cstddef>

/// The copies and fills of every container, on bytes. All are in order on their queue. The two
/// sides of a copy have the same extent and do not overlap, and a bare pointer's side is packed.
namespace millpond::detail {

/// Returns without waiting. Host memory on either side is borrowed.
void copy_async(work_queue const& queue, region const& to, region const& from);

/// `from` may be reused when this returns. In a capture, the graph keeps a copy of it.
void upload(work_queue const& queue, region const& to, void const* from);
/// `to` can be read when this returns. In a capture it is an `std::logic_error`.
void download(work_queue const& queue, void* to, region const& from);
/// `upload` from pageable host memory, and `copy_async` from any other.
void copy_from_anywhere(work_queue const& queue, region const& to, void const* from);

/// As `upload` and `download` for a host object, whose kind of memory need not be asked.
void upload_value(work_queue const& queue, void* to, void const* from, std::size_t bytes);
void download_value(work_queue const& queue, void* to, void const* from, std::size_t bytes);

/// Repeats a pattern, which may be reused on return. The width is a multiple of its size.
void fill(work_queue const& queue, region const& to, void const* pattern, std::size_t pattern_size);
void zero(work_queue const& queue, region const& to);

}  // namespace millpond::detail

#endif
