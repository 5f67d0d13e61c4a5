#include "pools/pool_engine.hpp"

#include <mutex>

namespace millpond::detail {

void* pool_engine::allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
  stream_id const id = identify_(stream);
  if (lane& own = state_.lanes.guess(id); own.id == id) [[likely]] {
    block_shape const shape = shape_of(bytes, alignment);
    std::scoped_lock const lock{own.lock};
    if (own.id == id) [[likely]] {
      if (range const* const block = own.try_allocate(shape, bytes))
        return pointer_to(block->begin);
    }
  }
  return allocate_slowly(stream, id, bytes, alignment);
}

void pool_engine::deallocate(stream_ref stream, void* block, std::size_t bytes,
                             std::size_t /*alignment*/) noexcept {
  stream_id const id = identify_(stream);
  if (lane& own = state_.lanes.guess(id); own.id == id) [[likely]] {
    std::scoped_lock const lock{own.lock};
    if (own.id == id && own.try_free(address_of(block), bytes)) [[likely]]
      return;
  }
  deallocate_slowly(stream, id, block, bytes);
}

}  // namespace millpond::detail
