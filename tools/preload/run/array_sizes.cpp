#include "preload/run/wrappers.hpp"

#include <algorithm>

namespace millpond::run {
namespace {

std::size_t bits_per_channel(CUarray_format format) noexcept {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 32;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1:
    case CU_AD_FORMAT_UNORM_INT16X2:
    case CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1:
    case CU_AD_FORMAT_SNORM_INT16X2:
    case CU_AD_FORMAT_SNORM_INT16X4:
      return 16;
    default:
      return 8;
  }
}

/// Exact but for the video formats.
std::size_t bits_per_element(CUDA_ARRAY3D_DESCRIPTOR const& shape) noexcept {
  auto const is_within = [&](CUarray_format first, CUarray_format last) {
    return shape.Format >= first && shape.Format <= last;
  };
  if (is_within(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
      is_within(CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM)) {
    return 4;
  }
  if (is_within(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) return 8;
  return bits_per_channel(shape.Format) * shape.NumChannels;
}

}  // namespace

std::size_t array_bytes(CUDA_ARRAY_DESCRIPTOR const& shape) noexcept {
  return array_bytes({shape.Width, shape.Height, 0, shape.Format, shape.NumChannels, 0});
}

std::size_t array_bytes(CUDA_ARRAY3D_DESCRIPTOR const& shape, unsigned levels) noexcept {
  // These take their memory from `cuMemCreate`.
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  bool const has_layers = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  std::size_t const longest = std::max({shape.Width, shape.Height, has_layers ? 0 : shape.Depth});
  std::size_t elements = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 32U) && (longest >> level) != 0;
       ++level) {
    auto const at_level = [](std::size_t length, unsigned halvings) {
      return std::max<std::size_t>(length >> halvings, 1);
    };
    elements += at_level(shape.Width, level) * at_level(shape.Height, level) *
                at_level(shape.Depth, has_layers ? 0 : level);
  }
  return elements * bits_per_element(shape) / 8;
}

}  // namespace millpond::run
