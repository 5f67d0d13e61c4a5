#include "pools/engine/backing/chunk_backing.hpp"

#include "placement/invariant.hpp"

#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <thread>

namespace millpond::detail {
namespace {

/// CUDA rounds its own allocations up to this, and packs the smaller ones.
constexpr std::size_t chunk_step = 2_MiB;
constexpr std::array<std::size_t, zone_count> largest_spare_chunk{32_MiB, 1_GiB};
/// A new chunk adds at most this share to its zone, unless one block needs more.
constexpr std::size_t growth_divisor = 4;

class chunk_backing final : public backing {
 public:
  chunk_backing(pool_state& pool, layer& upstream, std::size_t chunk_size) noexcept
      : pool_{&pool}, upstream_{&upstream}, chunk_size_{chunk_size} {}
  chunk_backing(chunk_backing const&) = delete;
  chunk_backing& operator=(chunk_backing const&) = delete;
  ~chunk_backing() override { give_back(chunks_); }

  [[nodiscard]] std::size_t large_block_size() const noexcept override {
    return chunk_size_ != 0 ? 0 : chunk_step / 2;
  }
  [[nodiscard]] std::size_t headroom() const override { return pool_->room_under_cap(); }
  [[nodiscard]] std::string last_refusal() const override { return refusal_; }

  range* supply(slow_call& call, demand const& wanted, pressure level) override {
    block_shape const& shape = wanted.shape;
    if (level == pressure::relaxed) return add_chunk(call, shape, generous_size(shape));
    release_idle(call);
    wait_for_other_threads(call, shape.size);
    if (range* const arrived = take_common(call, shape)) return arrived;
    return add_chunk(call, shape, shape.size);
  }

  void release_idle(slow_call& call) override {
    std::list<chunk> idle;
    std::size_t bytes = 0;
    for (auto each = chunks_.begin(); each != chunks_.end();) {
      auto const looked_at = each++;
      range& first = *looked_at->first;
      if (!pool_->common.holds(first) || first.size != looked_at->size) continue;
      pool_->common.remove(first);
      zone_bytes_[first.zone] -= first.size;
      bytes += first.size;
      pool_->records.drop_region(first);
      idle.splice(idle.end(), chunks_, looked_at);
    }
    if (idle.empty()) return;
    pool_->reserved -= bytes;
    call_upstream(call, bytes, [&] { give_back(idle); });
  }

  void validate() const override {
    std::size_t total = 0;
    for (chunk const& each : chunks_) {
      validate_region(*each.first, each.size);
      total += each.size;
    }
    require(total == pool_->reserved, "the chunks add up to the reserved bytes");
  }

 private:
  struct chunk {
    void* memory;
    std::size_t size;
    std::size_t alignment;
    range* first;
  };

  [[nodiscard]] std::size_t room() const noexcept {
    return std::max(pool_->room_under_cap(), in_transit_) - in_transit_;
  }

  [[nodiscard]] std::size_t generous_size(block_shape const& shape) const noexcept {
    std::size_t const spare =
        std::min(zone_bytes_[shape.zone] / growth_divisor, largest_spare_chunk[shape.zone]);
    std::size_t const liked = chunk_size_ != 0 ? align_up(chunk_size_, granule)
                                               : align_up(std::max(shape.size, spare), chunk_step);
    return std::max(shape.size, std::min(liked, align_down(room(), granule)));
  }

  /// Upstream may call back into the pool, so it runs unlocked, with its bytes held under the cap.
  template <class Call>
  void call_upstream(slow_call& call, std::size_t bytes, Call upstream_call) {
    in_transit_ += bytes;
    absl::Cleanup const arrived = [&] { in_transit_ -= bytes; };
    call.unlocked(upstream_call);
  }

  /// Their chunks may fit, or free the cap. The wait is bounded because the call in transit may be
  /// this thread's own, further up, or be blocked in a callback on something that this thread
  /// holds.
  void wait_for_other_threads(slow_call& call, std::size_t needed) const {
    using namespace std::chrono_literals;
    auto const deadline = std::chrono::steady_clock::now() + 1s;
    while (in_transit_ != 0 && room() < needed && std::chrono::steady_clock::now() < deadline) {
      call.unlocked([] { std::this_thread::sleep_for(50us); });
    }
  }

  range* take_common(slow_call& call, block_shape const& shape) {
    call.restock();
    range* const found = pool_->common.find(shape, patience_under(pressure::shortage));
    if (found == nullptr) return nullptr;
    return &pool_->common.carve(*found, align_up(found->begin, shape.alignment), shape.size);
  }

  range* add_chunk(slow_call& call, block_shape const& shape, std::size_t size) {
    refusal_.clear();
    if (size > room()) return nullptr;
    std::list<chunk> added{{nullptr, size, std::max(shape.alignment, granule), nullptr}};
    chunk& fresh = added.front();
    try {
      call_upstream(call, size, [&] {
        fresh.memory = upstream_->allocate(stream_ref::none(), size, fresh.alignment);
      });
    } catch (out_of_memory const& error) {
      refusal_ = std::string{"upstream: "} + error.what();
      return nullptr;
    }
    try {
      pool_->records.reserve(2 + free_ranges::records_per_carve);
    } catch (...) {
      call_upstream(call, size, [&] { give_back(added); });
      throw;
    }
    range& whole = pool_->records.make_region(address_of(fresh.memory), size, shape.zone);
    fresh.first = &whole;
    chunks_.splice(chunks_.end(), added);
    zone_bytes_[shape.zone] += size;
    pool_->add_reserved(size);
    return &pool_->common.carve(pool_->common.add(whole), whole.begin, shape.size);
  }

  void give_back(std::list<chunk> const& chunks) const noexcept {
    for (chunk const& each : chunks) {
      upstream_->deallocate(stream_ref::none(), each.memory, each.size, each.alignment);
    }
  }

  pool_state* pool_;
  layer* upstream_;
  std::size_t chunk_size_;
  std::list<chunk> chunks_;
  std::array<std::size_t, zone_count> zone_bytes_{};
  std::size_t in_transit_ = 0;
  std::string refusal_;
};

}  // namespace

std::unique_ptr<backing> make_chunk_backing(pool_state& pool, layer& upstream,
                                            std::size_t chunk_size) {
  return std::make_unique<chunk_backing>(pool, upstream, chunk_size);
}

}  // namespace millpond::detail
