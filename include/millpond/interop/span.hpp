#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/device_view.hpp>

#include <cuda/std/mdspan>
#include <cuda/std/span>

#include <cstddef>

/// @file
/// Containers and views convert to `cuda::std::span`, and to `cuda::std::mdspan` with
/// `layout_stride`, without this header. These two functions deduce the type.

namespace millpond {

/// What a view of that rank converts to.
template <class T, std::size_t Rank>
using device_mdspan =
    cuda::std::mdspan<T, cuda::std::dextents<std::size_t, Rank>, cuda::std::layout_stride>;

/// The view's elements, for a kernel.
template <class T>
[[nodiscard]] cuda::std::span<T> to_span(device_view<T> const& view) noexcept {
  return {view.data(), view.size()};
}

/// The view's elements, with its pitches as strides.
template <class T, std::size_t Rank>
[[nodiscard]] device_mdspan<T, Rank> to_mdspan(device_view<T, Rank> const& view) {
  return view;
}

}  // namespace millpond

#endif
