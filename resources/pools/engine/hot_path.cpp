#include "pools/pool_engine.hpp"

namespace millpond::detail {
namespace {

/// Identifies a stream and locks its lane, if that is quick to find.
///
/// Where the stream hints at its lane, the lock comes before the driver's queries. They then hide
/// a cache miss, and threads that share the stream take long turns instead of passing the lane's
/// memory around at each call.
class lane_visit {
 public:
  /// `freed` is the block that the caller will look up, or zero.
  [[gnu::always_inline]] lane_visit(lane_table const& lanes, stream_identifier const& identify,
                                    stream_ref stream, address freed = 0) noexcept
      : locked_{lanes.hint(stream)} {
    if (locked_ != nullptr) {
      locked_->lock.lock();
      if (freed != 0) locked_->live.prefetch(freed);
      id_ = identify(stream);
      return;
    }
    id_ = identify(stream);
    if (lane& likely = lanes.guess(id_); likely.id == id_) [[likely]] {
      locked_ = &likely;
      locked_->lock.lock();
    }
  }
  lane_visit(lane_visit const&) = delete;
  lane_visit& operator=(lane_visit const&) = delete;
  ~lane_visit() {
    if (locked_ != nullptr) locked_->lock.unlock();
  }

  [[nodiscard]] stream_id id() const noexcept { return id_; }
  /// Null if it was not found.
  [[nodiscard]] lane* own() const noexcept {
    return locked_ != nullptr && locked_->id == id_ ? locked_ : nullptr;
  }

 private:
  lane* locked_;
  stream_id id_ = 0;
};

}  // namespace

void* pool_engine::allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
  stream_id id = 0;
  {
    lane_visit const visit{state_.lanes, identify_, stream};
    if (lane* const own = visit.own()) [[likely]] {
      range const* const block = own->try_allocate(shape_of(bytes, alignment), bytes);
      if (block != nullptr) [[likely]]
        return pointer_to(block->begin);
    }
    id = visit.id();
  }
  return allocate_slowly(stream, id, bytes, alignment);
}

void pool_engine::deallocate(stream_ref stream, void* block, std::size_t bytes,
                             std::size_t /*alignment*/) noexcept {
  stream_id id = 0;
  {
    lane_visit const visit{state_.lanes, identify_, stream, address_of(block)};
    lane* const own = visit.own();
    if (own != nullptr && own->try_free(address_of(block), bytes)) [[likely]]
      return;
    id = visit.id();
  }
  deallocate_slowly(stream, id, block, bytes);
}

}  // namespace millpond::detail
