#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <cstddef>

namespace millpond::detail {

/// A box of bytes: slices of rows. The slice pitch is a multiple of the row pitch.
struct region {
  std::byte* data = nullptr;
  std::size_t width = 0;
  std::size_t rows = 1;
  std::size_t slices = 1;
  std::size_t row_pitch = width;
  std::size_t slice_pitch = row_pitch * rows;

  /// One type serves sources and destinations, so this drops the const.
  [[nodiscard]] static region of(void const* start, std::size_t bytes) noexcept {
    return {static_cast<std::byte*>(const_cast<void*>(start)), bytes};
  }
  /// The same extent at another address, with no padding.
  [[nodiscard]] region packed_at(void const* start) const noexcept {
    return {of(start, 0).data, width, rows, slices};
  }
  /// A box inside this one: where it starts, then its extent.
  [[nodiscard]] region part(std::size_t slice, std::size_t row, std::size_t column,
                            std::size_t part_slices, std::size_t part_rows,
                            std::size_t part_width) const noexcept {
    return {data == nullptr ? nullptr : row_at(slice, row) + column,
            part_width,
            part_rows,
            part_slices,
            row_pitch,
            slice_pitch};
  }
  /// The same bytes as one row, or else as one slice, if the padding allows.
  [[nodiscard]] region flattened() const noexcept {
    if (is_packed()) return {data, bytes()};
    if (slices == 1 || slice_pitch == rows * row_pitch)
      return {data, width, rows * slices, 1, row_pitch};
    return *this;
  }

  [[nodiscard]] std::byte* row_at(std::size_t slice, std::size_t row) const noexcept {
    return data + (slice * slice_pitch) + (row * row_pitch);
  }
  template <class Visit>
  void for_each_row(Visit visit) const {
    for (std::size_t index = 0; index < slices * rows; ++index) visit(index / rows, index % rows);
  }

  [[nodiscard]] std::size_t bytes() const noexcept { return width * rows * slices; }
  /// From its first byte to its last, padding included.
  [[nodiscard]] std::size_t span() const noexcept {
    return bytes() == 0 ? 0 : ((slices - 1) * slice_pitch) + ((rows - 1) * row_pitch) + width;
  }
  [[nodiscard]] bool is_packed() const noexcept { return span() == bytes(); }
};

}  // namespace millpond::detail

#endif
