#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/host_device.hpp>
#include <millpond/containers/extent.hpp>

#include <concepts>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <type_traits>

namespace millpond {
namespace detail {

// Internal linkage: each source file has the mode that it was compiled with. The arithmetic makes
// an empty definition count as on, and 0 as off.
#if defined(MILLPOND_CHECKS) && (0 - MILLPOND_CHECKS - 1) != -1
constexpr bool compiled_checks = true;
#else
constexpr bool compiled_checks = false;
#endif

/// By value, as a kernel cannot read the host's strings.
struct viewer_name {
  char text[48] = "unnamed";
};
struct no_viewer_name {};

[[noreturn]] MILLPOND_HOST_DEVICE inline void stop_at_bad_index(viewer_name name, long long index,
                                                                unsigned long long size,
                                                                unsigned dimension) {
#ifdef __CUDA_ARCH__
  printf(
      "millpond: viewer \"%s\": index %lld is out of range for size %llu (dimension %u), "
      "in block (%u, %u, %u), thread (%u, %u, %u)\n",
      name.text, index, size, dimension, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x,
      threadIdx.y, threadIdx.z);
  __trap();
  __builtin_unreachable();
#else
  std::fprintf(stderr,
               "millpond: viewer \"%s\": index %lld is out of range for size %llu (dimension %u), "
               "on the host\n",
               name.text, index, size, dimension);
  std::abort();
#endif
}

}  // namespace detail

/// What a kernel takes, by value, to reach a container's elements. A checked one prints a bad
/// index and traps; an unchecked one is a pointer access.
template <class T, std::size_t Rank, bool Checked>
class basic_viewer {
 public:
  /// `T` without its const.
  using value_type = std::remove_const_t<T>;

  basic_viewer() = default;
  /// The pitches are in bytes. A container's `viewer()` is the usual way to make one.
  MILLPOND_HOST_DEVICE basic_viewer(T* data, millpond::extent<Rank> sizes, std::size_t row_pitch,
                                    std::size_t slice_pitch) noexcept
      : data_{data}, extent_{sizes}, row_pitch_{row_pitch}, slice_pitch_{slice_pitch} {}

  /// The same elements, only to read.
  template <class Mutable>
    requires std::same_as<Mutable const, T>
  MILLPOND_HOST_DEVICE basic_viewer(basic_viewer<Mutable, Rank, Checked> const& other) noexcept
      : basic_viewer{other.data_, other.extent_, other.row_pitch_, other.slice_pitch_} {
    name_ = other.name_;
  }

  /// A copy with a name, of which a bad index prints the first 47 bytes. Null changes nothing.
  [[nodiscard]] MILLPOND_HOST_DEVICE basic_viewer
  name([[maybe_unused]] char const* text) const noexcept {
    basic_viewer named = *this;
    if constexpr (Checked) {
      if (text == nullptr) return named;
      std::size_t length = 0;
      for (; length + 1 < sizeof name_.text && text[length] != '\0'; ++length) {
        named.name_.text[length] = text[length];
      }
      named.name_.text[length] = '\0';
    }
    return named;
  }

  /// One index for each dimension, outermost first.
  template <std::convertible_to<std::ptrdiff_t>... Index>
    requires(sizeof...(Index) == Rank)
  MILLPOND_HOST_DEVICE T& operator()(Index... index) const noexcept {
    std::ptrdiff_t const at[Rank] = {static_cast<std::ptrdiff_t>(index)...};
    if constexpr (Checked) {
      for (unsigned axis = 0; axis < Rank; ++axis) {
        if (static_cast<std::size_t>(at[axis]) >= extent_[axis]) {
          detail::stop_at_bad_index(name_, at[axis], extent_[axis], axis);
        }
      }
    }
    using byte = std::conditional_t<std::is_const_v<T>, char const, char>;
    auto* row = reinterpret_cast<byte*>(data_);
    if constexpr (Rank == 3) row += at[0] * slice_pitch_;
    if constexpr (Rank >= 2) row += at[Rank - 2] * row_pitch_;
    return reinterpret_cast<T*>(row)[at[Rank - 1]];
  }
  MILLPOND_HOST_DEVICE T& operator[](std::ptrdiff_t index) const noexcept
    requires(Rank == 1)
  {
    return (*this)(index);
  }

  /// As those of the view that it came from.
  [[nodiscard]] MILLPOND_HOST_DEVICE T* data() const noexcept { return data_; }
  [[nodiscard]] MILLPOND_HOST_DEVICE std::size_t size() const noexcept { return extent_.count(); }
  [[nodiscard]] MILLPOND_HOST_DEVICE millpond::extent<Rank> extent() const noexcept {
    return extent_;
  }

 private:
  template <class, std::size_t, bool>
  friend class basic_viewer;

  T* data_ = nullptr;
  millpond::extent<Rank> extent_;
  std::size_t row_pitch_ = 0;
  std::size_t slice_pitch_ = 0;
  std::conditional_t<Checked, detail::viewer_name, detail::no_viewer_name> name_;
};

/// Checked in a file that is compiled with `MILLPOND_CHECKS`, in any build type.
template <class T, std::size_t Rank = 1>
using device_viewer = basic_viewer<T, Rank, detail::compiled_checks>;

}  // namespace millpond

#endif
