#include "pools/sanitizer/checked_pool.hpp"

#include "core/reporting.hpp"
#include "ordering/identity.hpp"
#include "ordering/reset_sensitive_layer.hpp"
#include "pools/sanitizer/open_ranges.hpp"
#include "upstream/reset_survival.hpp"

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/pools/arena_resource.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace millpond::detail {
namespace {

/// Follows each block, so that an overrun does not land in the next.
constexpr std::size_t red_zone = 256;

/// Under the engine, and unseen in its description.
class chunk_marker final : public adaptor_layer {
 public:
  chunk_marker(layer_share upstream, memory_checker& checker)
      : adaptor_layer{std::move(upstream)}, ranges_{checker, device()} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    void* const chunk = upstream().allocate(stream, bytes, alignment);
    absl::Cleanup undo = [&] { upstream().deallocate(stream, chunk, bytes, alignment); };
    ranges_.add_chunk(address_of(chunk), bytes);
    std::move(undo).Cancel();
    return chunk;
  }

  void deallocate(stream_ref stream, void* chunk, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    ranges_.remove_chunk(address_of(chunk), bytes);
    upstream().deallocate(stream, chunk, bytes, alignment);
  }

  [[nodiscard]] std::string name() const override { return {}; }
  [[nodiscard]] open_ranges& ranges() noexcept { return ranges_; }

 private:
  open_ranges ranges_;
};

/// Over the engine, which it hides from `find_layer`: a block must not get past it unmarked.
///
/// A graph uses its blocks after they are freed, so those stay open until an ordinary block takes
/// their place, which the engine allows only once the graph is gone.
template <class Kind>
class block_marker final : public layer, public reset_sensitive_layer, public Kind {
 public:
  block_marker(layer_share engine, open_ranges& ranges)
      : layer{engine->device(), engine->access()},
        reset_sensitive_layer{device(), outlasts_resets(*engine)},
        engine_{std::move(engine)},
        ranges_{ranges} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    marked_block marked{bytes, bytes + red_zone, is_capturing(stream, device())};
    void* block = nullptr;
    try {
      block = engine_->allocate(stream, marked.padded_bytes, alignment);
    } catch (out_of_memory const&) {
      marked.padded_bytes = bytes;
      block = engine_->allocate(stream, bytes, alignment);
    }
    absl::Cleanup undo = [&] {
      engine_->deallocate(stream, block, marked.padded_bytes, alignment);
    };
    if (!marked.in_graph) ranges_.close(address_of(block), marked.padded_bytes);
    ranges_.open(address_of(block), bytes);
    std::scoped_lock const lock{mutex_};
    blocks_.emplace(block, marked);
    peak_live_ = std::max(peak_live_, live_ += bytes);
    std::move(undo).Cancel();
    return block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    std::optional<marked_block> const marked = take(block, bytes);
    if (!marked) return;
    attempt({.report = "marking a block as freed"}, [&] {
      if (!marked->in_graph && !is_capturing(stream, device())) {
        ranges_.close(address_of(block), bytes);
      }
    });
    engine_->deallocate(stream, block, marked->padded_bytes, alignment);
  }

  [[nodiscard]] bool knows_sizes() const override { return engine_->knows_sizes(); }
  std::size_t size_of(void* block) noexcept override {
    std::scoped_lock const lock{mutex_};
    auto const found = blocks_.find(block);
    return found != blocks_.end() ? found->second.bytes : 0;
  }

  void record_use(void* block, stream_ref stream) override { engine_->record_use(block, stream); }
  void trim() override { engine_->trim(); }

  memory_usage usage() override {
    memory_usage total = engine_->usage();
    std::scoped_lock const lock{mutex_};
    total.live = live_;
    total.peak_live = std::min(total.peak_live, peak_live_);
    return total;
  }

  [[nodiscard]] std::string name() const override { return engine_->name(); }
  [[nodiscard]] std::vector<layer*> upstreams() const override { return engine_->upstreams(); }
  [[nodiscard]] layer& engine() const noexcept { return *engine_; }

 private:
  struct marked_block {
    std::size_t bytes;
    std::size_t padded_bytes;
    bool in_graph;
  };

  /// Reports a bad free, and returns nothing for it.
  std::optional<marked_block> take(void* block, std::size_t bytes) noexcept {
    std::unique_lock lock{mutex_};
    std::optional<std::size_t> live_bytes;
    if (auto const found = blocks_.find(block); found != blocks_.end()) {
      marked_block const marked = found->second;
      if (marked.bytes == bytes) {
        blocks_.erase(found);
        live_ -= bytes;
        return marked;
      }
      live_bytes = marked.bytes;
    }
    lock.unlock();
    report_bad_free(*this, block, bytes, live_bytes);
    return std::nullopt;
  }

  layer_share engine_;
  open_ranges& ranges_;  // the engine keeps its upstream, and so this, alive
  std::mutex mutex_;
  std::unordered_map<void*, marked_block> blocks_;
  // The engine's figures count the red zones.
  std::size_t live_ = 0;
  std::size_t peak_live_ = 0;
};

/// compute-sanitizer refuses a heap in mapped memory, in a pool of the driver's, or at the start of
/// another heap.
bool can_hold_heaps(layer const& upstream) {
  std::vector<layer*> const below = upstream.upstreams();
  if (!below.empty()) {
    return dynamic_cast<adaptor_layer const*>(&upstream) != nullptr &&
           std::ranges::all_of(below, [](layer* each) { return can_hold_heaps(*each); });
  }
  std::string const name = upstream.name();
  return upstream.device() != any_device &&
         (name == "cuda" || name == "managed" || name == "pinned");
}

}  // namespace

template <class Kind>
layer_share make_checked(layer_share upstream, engine_maker const& make_engine,
                         memory_checker* checker) {
  if (checker == nullptr || !can_hold_heaps(*upstream)) {
    return make_engine(std::move(upstream));
  }
  layer_share const chunks = layer_share::make<chunk_marker>(std::move(upstream), *checker);
  return layer_share::make<block_marker<Kind>>(make_engine(chunks),
                                               static_cast<chunk_marker&>(*chunks).ranges());
}

layer& unchecked_pool(layer& pool) noexcept {
  auto const* const checked = dynamic_cast<block_marker<pool_layer>*>(&pool);
  return checked != nullptr ? checked->engine() : pool;
}

template layer_share make_checked<pool_layer>(layer_share, engine_maker const&, memory_checker*);
template layer_share make_checked<arena_layer>(layer_share, engine_maker const&, memory_checker*);

}  // namespace millpond::detail
