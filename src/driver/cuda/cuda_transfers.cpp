#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/repeat_kernel.hpp"
#include "driver/transfers.hpp"

#include <array>
#include <limits>

namespace millpond::detail::cuda {
namespace {

/// The most that CUDA's pitched calls take.
constexpr std::size_t max_pitch = std::numeric_limits<int>::max();

class cuda_transfers final : public transfers {
 public:
  void copy(device_stream stream, void* to, void const* from, std::size_t bytes) override {
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuMemcpyAsync, 4000)(address_of(to), address_of(from), bytes, stream.handle);
  }

  void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) override {
    fill_words(stream, region::of(to, bytes), std::to_integer<std::uint32_t>(value), 1);
  }

  void copy_region(device_stream stream, region const& to, region const& from) override {
    if (to.is_packed() && from.is_packed()) return copy(stream, to.data, from.data, to.bytes());
    if (to.row_pitch > max_pitch || from.row_pitch > max_pitch) {
      return to.for_each_row([&](std::size_t slice, std::size_t row) {
        copy(stream, to.row_at(slice, row), from.row_at(slice, row), to.width);
      });
    }
    CUDA_MEMCPY3D box{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                      .dstMemoryType = CU_MEMORYTYPE_UNIFIED};
    box.srcDevice = address_of(from.data);
    box.srcPitch = from.row_pitch;
    box.srcHeight = from.slice_pitch / from.row_pitch;
    box.dstDevice = address_of(to.data);
    box.dstPitch = to.row_pitch;
    box.dstHeight = to.slice_pitch / to.row_pitch;
    box.WidthInBytes = to.width;
    box.Height = to.rows;
    box.Depth = to.slices;
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuMemcpy3DAsync, 3020)(&box, stream.handle);
  }

  void copy_value(device_stream stream, void* to, void const* from, std::size_t bytes) override {
    context_scope const scope{primary_context(stream.device)};
    MILLPOND_CUDA(cuMemcpyAsync, 4000)(address_of(to), address_of(from), bytes, stream.handle);
  }

  void fill_words(device_stream stream, region const& to, std::uint32_t word,
                  std::size_t word_bytes) override {
    context_scope const scope{primary_context(stream.device)};
    std::size_t const count = to.width / word_bytes;
    auto const set = [&](auto const& one_row, auto const& pitched) {
      if (to.rows > 1 && to.row_pitch <= max_pitch) {
        return pitched(address_of(to.data), to.row_pitch, word, count, to.rows, stream.handle);
      }
      to.for_each_row([&](std::size_t slice, std::size_t row) {
        one_row(address_of(to.row_at(slice, row)), word, count, stream.handle);
      });
    };
    if (word_bytes == 1) {
      set(MILLPOND_CUDA(cuMemsetD8Async, 3020), MILLPOND_CUDA(cuMemsetD2D8Async, 3020));
    } else if (word_bytes == 2) {
      set(MILLPOND_CUDA(cuMemsetD16Async, 3020), MILLPOND_CUDA(cuMemsetD2D16Async, 3020));
    } else {
      set(MILLPOND_CUDA(cuMemsetD32Async, 3020), MILLPOND_CUDA(cuMemsetD2D32Async, 3020));
    }
  }

  void repeat(device_stream stream, void* begin, std::size_t period, std::size_t bytes) override {
    launch_repeat_kernel(stream, begin, period / repeat_word_bytes, bytes / repeat_word_bytes);
  }

  pointer_kind kind_of(int device, void const* pointer) override {
    context_scope const scope{primary_context(device)};
    unsigned type = 0;
    unsigned managed = 0;
    std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    std::array<void*, 2> answers{&type, &managed};
    auto const& ask = MILLPOND_CUDA(cuPointerGetAttributes, 7000);
    ask(questions.size(), questions.data(), answers.data(), address_of(pointer));
    if (type == 0) return pointer_kind::pageable;
    return type == CU_MEMORYTYPE_HOST || managed != 0 ? pointer_kind::shared : pointer_kind::device;
  }
};

}  // namespace

template <>
transfers& facet<transfers>() {
  return immortal<cuda_transfers>();
}

}  // namespace millpond::detail::cuda
