#pragma once

#include "ordering/identity.hpp"
#include "ordering/reset_sensitive_layer.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/central_heap.hpp"
#include "pools/engine/refill.hpp"

#include <millpond/core/layer.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millpond::detail {

struct engine_options {
  std::string name;  ///< As a stack description spells it.
  std::optional<std::size_t> max_size;
  bool device_fence = true;
  /// If not zero, the pool takes chunks of this size, from a `virtual` upstream too.
  std::size_t chunk_size = 0;
  /// A smaller request takes this much. A multiple of `granule`.
  std::size_t smallest_block = granule;
  /// If set, the pool is one region of this size: from its upstream, or with none at `region`.
  std::optional<std::size_t> region_size;
  void* region = nullptr;
  memory_access region_access = memory_access::device;
  /// Set for a further engine of a pool.
  std::shared_ptr<pool_budget> budget;
};

/// Placement, ordering and statistics for every kind of pool. Each kind derives from this, and from
/// an empty type by which `find_layer` knows it.
///
/// A call on a stream's own cache takes that cache's lock and nothing else. Every other is slow.
class pool_engine : public layer, public reset_sensitive_layer {
 public:
  pool_engine(layer_share upstream, engine_options options);

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override;
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override;
  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override;
  [[nodiscard]] bool knows_sizes() const override { return upstream_ && upstream_->knows_sizes(); }
  [[nodiscard]] std::size_t size_of(void* block) noexcept override;
  [[nodiscard]] bool deallocate_unsized(stream_ref stream, void* block) noexcept override;
  void record_use(void* block, stream_ref stream) override;
  void trim() override;
  memory_usage usage() override;
  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::vector<layer*> upstreams() const override;

  /// Before its first use: makes the pool hold `bytes` in one piece, or what fits of that under its
  /// cap.
  void reserve(std::size_t bytes);
  /// These four are `pool_resource`'s.
  void set_cap(std::optional<std::size_t> cap);
  virtual void reset_peaks();
  [[nodiscard]] virtual std::vector<std::span<std::byte>> idle_ranges();
  [[nodiscard]] virtual std::size_t shortages();
  /// Throws `std::logic_error` if any invariant is broken. No other call is under way.
  virtual void validate();

  // For a `page_loan`.
  [[nodiscard]] central_heap& heap() noexcept { return heap_; }
  /// Null unless the pool maps pages.
  [[nodiscard]] address_space* space() const noexcept { return backing_->space(); }

 protected:
  void retire() noexcept override;

 private:
  [[nodiscard]] block_shape shape_of(std::size_t bytes, std::size_t alignment) const noexcept {
    return {std::max(align_up(bytes, granule), smallest_block_), alignment,
            bytes >= large_block_size_ ? large_zone : small_zone};
  }

  struct taken_block {
    range* block = nullptr;                 ///< Set if its size matched.
    std::optional<std::size_t> live_bytes;  ///< Set if any live block starts there.
    bool is_from_another_cache = false;
  };

  [[nodiscard]] void* allocate_slowly(stream_ref stream, stream_id id, std::size_t bytes,
                                      std::size_t alignment);
  [[nodiscard]] range* allocate_on_stream(stream_ref stream, stream_id id, block_shape const& shape,
                                          std::size_t bytes);
  [[nodiscard]] range* allocate_in_capture(examined_stream const& stream, block_shape const& shape,
                                           std::size_t bytes);
  [[nodiscard]] range* enlarge(requester& call, range& block,
                               block_shape const& shape) MILLPOND_HEAP_LOCKED;
  [[noreturn]] void throw_out_of_memory(std::size_t bytes);

  /// Removes a live block from whichever cache lists it, for a call on stream `id`.
  /// With no `bytes`, any size matches.
  [[nodiscard]] taken_block take_live_block(void* block, std::optional<std::size_t> bytes,
                                            stream_id id) noexcept;
  void free_taken(taken_block const& freed, stream_ref stream, stream_id id) noexcept;
  void deallocate_slowly(stream_ref stream, stream_id id, void* block, std::size_t bytes) noexcept;
  /// For a block that has dependencies, or whose stream has no cache.
  void defer_free(range& block, stream_ref stream, stream_id id) noexcept;

  std::string name_;
  layer_share upstream_;
  stream_identifier identify_;
  std::size_t smallest_block_;
  std::optional<std::size_t> max_size_;
  std::size_t large_block_size_ = 0;
  central_heap heap_;
  std::unique_ptr<backing> backing_;
  refill_context refills_ MILLPOND_GUARDED_BY(heap_lock);
};

/// The device of a pool over `upstream`, which may be null.
[[nodiscard]] int device_of_pool(layer const* upstream);

}  // namespace millpond::detail
