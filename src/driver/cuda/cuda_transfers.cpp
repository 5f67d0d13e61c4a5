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

struct location {
  pointer_kind kind;
  int owner;
};

location locate(int device, void const* pointer) {
  context_scope const scope{primary_context(device)};
  unsigned type = 0;
  unsigned managed = 0;
  int owner = 0;
  std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 3> answers{&type, &managed, &owner};
  auto const& ask = MILLPOND_CUDA(cuPointerGetAttributes, 7000);
  ask(questions.size(), questions.data(), answers.data(), address_of(pointer));
  if (type == 0) return {pointer_kind::pageable, owner};
  bool const host_reaches = type == CU_MEMORYTYPE_HOST || managed != 0;
  return {host_reaches ? pointer_kind::shared : pointer_kind::device, owner};
}

/// The argument of either pitched copy.
template <class Box>
Box box_of(region const& to, region const& from, CUmemorytype type) {
  Box box{.srcMemoryType = type, .dstMemoryType = type};
  box.srcDevice = address_of(from.data);
  box.srcPitch = from.row_pitch;
  box.srcHeight = from.slice_pitch / from.row_pitch;
  box.dstDevice = address_of(to.data);
  box.dstPitch = to.row_pitch;
  box.dstHeight = to.slice_pitch / to.row_pitch;
  box.WidthInBytes = to.width;
  box.Height = to.rows;
  box.Depth = to.slices;
  return box;
}

class cuda_transfers final : public transfers {
 public:
  void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) override {
    fill_words(stream, region::of(to, bytes), std::to_integer<std::uint32_t>(value), 1);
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
    return locate(device, pointer).kind;
  }

 private:
  std::optional<int> owner_of(int device, void const* pointer) override {
    auto const [kind, owner] = locate(device, pointer);
    return kind == pointer_kind::device ? std::optional{owner} : std::nullopt;
  }

  void start_copy(device_stream stream, region const& to, region const& from,
                  std::optional<peer_devices> peers) override {
    CUcontext to_context = peers ? primary_context(peers->to) : nullptr;
    CUcontext from_context = peers ? primary_context(peers->from) : nullptr;
    call_scope const scope{stream.device};
    auto const copy_bytes = [&](void const* target, void const* source, std::size_t bytes) {
      if (peers) {
        MILLPOND_CUDA(cuMemcpyPeerAsync, 4000)(address_of(target), to_context, address_of(source),
                                               from_context, bytes, stream.handle);
      } else {
        MILLPOND_CUDA(cuMemcpyAsync, 4000)(address_of(target), address_of(source), bytes,
                                           stream.handle);
      }
    };
    if (to.is_packed() && from.is_packed()) {
      copy_bytes(to.data, from.data, to.bytes());
    } else if (to.row_pitch > max_pitch || from.row_pitch > max_pitch) {
      to.for_each_row([&](std::size_t slice, std::size_t row) {
        copy_bytes(to.row_at(slice, row), from.row_at(slice, row), to.width);
      });
    } else if (peers) {
      auto box = box_of<CUDA_MEMCPY3D_PEER>(to, from, CU_MEMORYTYPE_DEVICE);
      box.dstContext = to_context;
      box.srcContext = from_context;
      MILLPOND_CUDA(cuMemcpy3DPeerAsync, 4000)(&box, stream.handle);
    } else {
      auto const box = box_of<CUDA_MEMCPY3D>(to, from, CU_MEMORYTYPE_UNIFIED);
      MILLPOND_CUDA(cuMemcpy3DAsync, 3020)(&box, stream.handle);
    }
  }
};

}  // namespace

template <>
transfers& facet<transfers>() {
  return immortal<cuda_transfers>();
}

}  // namespace millpond::detail::cuda
