#include "placement/invariant.hpp"
#include "pools/engine/backing/backing.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/upstream/pinned_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <optional>
#include <thread>

namespace millpond::detail {
namespace {

/// CUDA rounds its own allocations up to this, and packs the smaller ones.
constexpr std::size_t chunk_step = 2_MiB;
constexpr std::array<std::size_t, zone_count> largest_growth{32_MiB, 1_GiB};
/// A new chunk adds at most this share to its zone, unless one block needs more.
constexpr std::size_t growth_divisor = 4;

// Pinned memory is lost to the rest of the host, so a pool of it stays close to its live bytes.

/// A pinned block of this size gets a chunk of its own.
constexpr std::size_t large_pinned_block = 8_MiB;
/// One that has outgrown a chunk gets this share more, so that slow growth seldom pins again.
constexpr std::size_t pinned_margin_divisor = 16;
/// Outgrown chunks stay while the pool is within this share of its peak of live bytes.
constexpr std::size_t pinned_excess_divisor = 32;

class chunk_backing final : public backing {
 public:
  chunk_backing(central_heap& heap, layer& upstream, std::size_t chunk_size)
      : heap_{&heap},
        upstream_{&upstream},
        chunk_size_{chunk_size},
        is_pinned_{chunk_size == 0 && find_layer_in<pinned_resource>(upstream) != nullptr} {}
  ~chunk_backing() override { give_back(chunks_); }

  [[nodiscard]] std::size_t large_block_size() const noexcept override {
    return chunk_size_ != 0 ? 0 : chunk_step / 2;
  }
  [[nodiscard]] std::size_t headroom() const override MILLPOND_HEAP_LOCKED {
    return heap_->room_under_cap();
  }
  [[nodiscard]] std::string last_refusal() const override { return refusal_; }

  range* supply(requester& call, demand const& wanted,
                pressure level) override MILLPOND_HEAP_LOCKED {
    block_shape const& shape = wanted.shape;
    if (level == pressure::relaxed) {
      return is_pinned_ && shape.size >= large_pinned_block
                 ? supply_large_pinned(call, wanted)
                 : add_chunk(call, shape, generous_size(wanted));
    }
    std::size_t const changes_before = changes_;
    std::size_t const own_changes = give_back_idle(call) ? 1 : 0;
    if (range* const block = add_chunk(call, shape, shape.size)) return block;
    wait_for_other_threads(call);
    was_raced_ = changes_ != changes_before + own_changes;
    return nullptr;
  }

  [[nodiscard]] bool was_refusal_raced() const noexcept override { return was_raced_; }
  void release_idle(requester& call) override MILLPOND_HEAP_LOCKED { give_back_idle(call); }

  void validate() const override MILLPOND_HEAP_LOCKED {
    std::size_t total = 0;
    for (chunk const& each : chunks_) {
      validate_region(*each.first, each.size);
      total += each.size;
    }
    require(total == heap_->reserved(), "the chunks add up to the reserved bytes");
  }

 private:
  struct chunk {
    void* memory;
    std::size_t size;
    std::size_t alignment;
    range* first;
  };

  [[nodiscard]] std::size_t room() const noexcept MILLPOND_HEAP_LOCKED {
    return std::max(heap_->room_under_cap(), in_transit_) - in_transit_;
  }

  [[nodiscard]] std::size_t generous_size(demand const& wanted) const noexcept
      MILLPOND_HEAP_LOCKED {
    block_shape const& shape = wanted.shape;
    // One small survivor can pin a chunk, so a pool that is large already takes no more than it
    // needs.
    std::size_t const growth = heap_->reserved() > wanted.peak_live + (wanted.peak_live / 2)
                                   ? 0
                                   : std::min(zone_bytes_[shape.zone] / growth_divisor,
                                              largest_growth[is_pinned_ ? small_zone : shape.zone]);
    std::size_t const liked = chunk_size_ != 0 ? align_up(chunk_size_, granule)
                                               : align_up(std::max(shape.size, growth), chunk_step);
    return std::max(shape.size, std::min(liked, align_down(room(), granule)));
  }

  range* supply_large_pinned(requester& call, demand const& wanted) MILLPOND_HEAP_LOCKED {
    block_shape const& shape = wanted.shape;
    std::size_t const tolerated = wanted.peak_live + (wanted.peak_live / pinned_excess_divisor);
    // To give a chunk back may wait for the device.
    if (heap_->reserved() + shape.size <= tolerated || !heap_->may_wait_for_device()) {
      return add_chunk(call, shape, shape.size);
    }
    gather_finished_frees(call);
    if (range* const fit = heap_->free_list().find(shape, search_limit_under(pressure::relaxed))) {
      call.restock();
      return &heap_->free_list().carve(*fit, align_up(fit->begin, shape.alignment), shape.size);
    }
    std::size_t const margin =
        give_back_idle(call, large_zone) ? shape.size / pinned_margin_divisor : 0;
    return add_chunk(
        call, shape,
        std::max(shape.size, align_down(std::min(shape.size + margin, room()), granule)));
  }

  /// Moves to the central free list what the streams have finished with. It waits for no work.
  void gather_finished_frees(requester& call) MILLPOND_HEAP_LOCKED {
    if (std::optional<device_stream> const stream = call.usable_stream();
        stream && call.own().bytes() != 0 && active_driver().is_idle(*stream)) {
      stream_cache& cache = *call.cache();
      cache.assume_locked();
      cache.record_fence();
      cache.last_fence().wait_on_host();
    }
    heap_->flush_all(flush_depth::fenced, call.cache(), true);
  }

  /// Upstream may call back into the pool, so it runs unlocked, with its bytes held under the cap.
  template <class Call>
  void call_upstream(requester& call, std::size_t bytes, Call upstream_call) MILLPOND_HEAP_LOCKED {
    in_transit_ += bytes;
    absl::Cleanup const arrived = [&] { in_transit_ -= bytes; };
    call.unlocked(upstream_call);
  }

  /// Their chunks may fit, or free the cap. The wait is bounded because the call in transit may be
  /// this thread's own, further up, or be blocked in a callback on something that this thread
  /// holds.
  void wait_for_other_threads(requester& call) const MILLPOND_HEAP_LOCKED {
    using namespace std::chrono_literals;
    auto const deadline = std::chrono::steady_clock::now() + 250ms;
    while (in_transit_ != 0 && std::chrono::steady_clock::now() < deadline) {
      call.unlocked([] { std::this_thread::sleep_for(50us); });
    }
  }

  /// Of one zone or of both. Returns whether any chunk was idle.
  bool give_back_idle(requester& call,
                      std::optional<unsigned> zone = std::nullopt) MILLPOND_HEAP_LOCKED {
    std::list<chunk> idle;
    std::size_t bytes = 0;
    for (auto each = chunks_.begin(); each != chunks_.end();) {
      auto const looked_at = each++;
      range& first = *looked_at->first;
      if (!heap_->free_list().holds(first) || first.size != looked_at->size ||
          first.zone != zone.value_or(first.zone)) {
        continue;
      }
      heap_->free_list().remove(first);
      zone_bytes_[first.zone] -= first.size;
      bytes += first.size;
      heap_->records().drop_region(first);
      idle.splice(idle.end(), chunks_, looked_at);
    }
    if (idle.empty()) return false;
    heap_->remove_reserved(bytes);
    call_upstream(call, bytes, [&] { give_back(idle); });
    ++changes_;
    return true;
  }

  range* add_chunk(requester& call, block_shape const& shape,
                   std::size_t size) MILLPOND_HEAP_LOCKED {
    refusal_.clear();
    if (size > room()) return nullptr;
    std::list<chunk> added{{nullptr, size, std::max(shape.alignment, granule), nullptr}};
    chunk& fresh = added.front();
    try {
      call_upstream(call, size, [&] {
        scoped_tag const untagged{memory_tag{}};  // the chunk will hold blocks of any tag
        fresh.memory = upstream_->allocate(stream_ref::none(), size, fresh.alignment);
      });
    } catch (out_of_memory const& error) {
      refusal_ = std::string{"upstream: "} + error.what();
      return nullptr;
    }
    try {
      heap_->records().reserve(2 + free_ranges::records_per_carve);
    } catch (...) {
      call_upstream(call, size, [&] { give_back(added); });
      throw;
    }
    range& whole = heap_->records().make_region(address_of(fresh.memory), size, shape.zone);
    fresh.first = &whole;
    chunks_.splice(chunks_.end(), added);
    zone_bytes_[shape.zone] += size;
    ++changes_;
    heap_->add_reserved(size);
    return &heap_->free_list().carve(heap_->free_list().add(whole), whole.begin, shape.size);
  }

  void give_back(std::list<chunk> const& chunks) const noexcept {
    for (chunk const& each : chunks) {
      upstream_->deallocate(stream_ref::none(), each.memory, each.size, each.alignment);
    }
  }

  central_heap* heap_;
  layer* upstream_;
  std::size_t chunk_size_;
  bool is_pinned_;
  std::list<chunk> chunks_;
  std::array<std::size_t, zone_count> zone_bytes_{};
  std::size_t in_transit_ = 0;
  std::size_t changes_ = 0;  // how often chunks have come or gone
  bool was_raced_ = false;
  std::string refusal_;
};

}  // namespace

std::unique_ptr<backing> make_chunk_backing(central_heap& heap, layer& upstream,
                                            std::size_t chunk_size) {
  return std::make_unique<chunk_backing>(heap, upstream, chunk_size);
}

}  // namespace millpond::detail
