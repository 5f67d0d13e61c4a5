#pragma once

#include "block.hpp"
#include "kept_memory.hpp"
#include "native_features.hpp"

#include <millpond/ordering/graph_group.hpp>

#include <c10/cuda/CUDACachingAllocator.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <unordered_set>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

/// What PyTorch calls a pool: the memory of some graphs that share. Its blocks come from the
/// device's resource like any other, and the `graph_group` lets its captures share them.
class private_pool {
  friend class private_pools;

  std::optional<graph_group> group_;  // from its first capture, while it has users
  bool is_native_ = false;            // it has an allocator of its own, and no block of ours
  int users_ = 0;
  std::unordered_set<block*> live_;
  kept_memory kept_;
};

struct checkpoint : c10::cuda::CUDACachingAllocator::AllocatorState {
  struct entry {
    std::byte* data;
    std::size_t size;
    std::size_t requested;
  };

  pool_id pool;
  std::vector<entry> live;
};

/// One device's private pools, and which allocations go to them. It calls no resource, since a
/// resource may call Python: what is to be freed is returned.
class private_pools {
 public:
  using stream_filter = std::function<bool(cudaStream_t)>;

  struct destination {
    std::shared_ptr<private_pool> pool{};
    pool_id id{};
    bool is_native = false;
    bool is_capturing = false;
    std::vector<allocation> newly_kept{};  ///< The caller records the stream's use of these.
  };

  explicit private_pools(int device) noexcept : device_{device} {}

  void retain(pool_id id, bool is_native) {
    std::scoped_lock const lock{mutex_};
    add_user(id)->is_native_ |= is_native;
  }

  /// Whether PyTorch's own allocator serves the pool.
  [[nodiscard]] bool is_native(pool_id id) {
    std::scoped_lock const lock{mutex_};
    auto const found = pools_.find(id);
    return found != pools_.end() && found->second->is_native_;
  }

  [[nodiscard]] std::vector<allocation> release(pool_id id) {
    std::scoped_lock const lock{mutex_};
    std::shared_ptr<private_pool> const pool = at(id);
    if (--pool->users_ != 0) return {};
    pools_.erase(id);
    pool->group_.reset();
    return pool->kept_.release_unused();
  }

  [[nodiscard]] int users(pool_id id) {
    std::scoped_lock const lock{mutex_};
    return at(id)->users_;
  }

  void open_route(pool_id id, stream_filter filter) {
    std::scoped_lock const lock{mutex_};
    routes_.push_back({id, add_user(id), std::move(filter)});
    has_routes_ = true;
  }

  void close_route(pool_id id) {
    std::scoped_lock const lock{mutex_};
    auto const last = std::find_if(routes_.rbegin(), routes_.rend(),
                                   [&](route const& each) { return each.id == id; });
    TORCH_CHECK(last != routes_.rend(), "no allocations are going to that pool");
    routes_.erase(std::prev(last.base()));
    count_routes();
  }

  /// When a capture fails, PyTorch neither closes its route nor releases its pool. This does as
  /// much for the calling thread's, since only that thread may ask about their streams.
  [[nodiscard]] std::vector<allocation> drop_failed_captures() {
    if (!has_routes_) return {};
    std::scoped_lock const lock{mutex_};
    auto const has_ended = [](route const& each) {
      return each.is_dropped || (each.capturing && each.thread == std::this_thread::get_id() &&
                                 !is_external(*each.capturing) &&
                                 capture_status(*each.capturing) == cudaStreamCaptureStatusNone);
    };
    std::vector<allocation> unused;
    for (route& each : routes_) {
      // A `MemPool`'s route outlasts the captures within it, but that pool has another user.
      auto const is_alike = [&](route const& other) {
        return other.pool == each.pool && has_ended(other);
      };
      if (each.is_dropped || !has_ended(each) ||
          std::ranges::count_if(routes_, is_alike) != each.pool->users_) {
        continue;
      }
      each.is_dropped = true;
      each.pool->group_.reset();
      std::ranges::move(each.pool->kept_.release_unused(), std::back_inserter(unused));
    }
    count_routes();
    return unused;
  }

  [[nodiscard]] bool has_routes() const noexcept { return has_routes_; }

  /// Comes before any call on `stream` reaches a resource, so that its capture joins its group.
  [[nodiscard]] destination follow(torch_stream stream, stream_ref as_ref) {
    destination found{.is_capturing = is_capturing(stream)};
    std::scoped_lock const lock{mutex_};
    route* newest = nullptr;
    int matches = 0;
    for (route& each : routes_) {
      if (each.is_dropped || each.pool->users_ == 0 || !each.filter(stream.stream())) continue;
      newest = &each;
      ++matches;
    }
    if (newest == nullptr) return found;
    found.is_native = newest->pool->is_native_;
    if (found.is_native) return found;
    found.pool = newest->pool;
    found.id = newest->id;
    if (found.is_capturing && !newest->capturing) {
      newest->capturing = stream;
      // With several routes, the graph's cannot be identified. Not sharing is always safe.
      if (matches == 1) join(*newest, as_ref);
      found.pool->kept_.wake();
      found.newly_kept = keep_live(*found.pool, false);
    }
    return found;
  }

  [[nodiscard]] std::optional<allocation> reuse(private_pool& pool, std::size_t size,
                                                torch_stream stream) {
    std::scoped_lock const lock{mutex_};
    return pool.kept_.allocate(size, stream);
  }

  void add(block& added) {
    std::scoped_lock const lock{mutex_};
    added.pool->live_.insert(&added);
  }

  [[nodiscard]] std::vector<allocation> remove(block& freed) {
    std::scoped_lock const lock{mutex_};
    private_pool& pool = *freed.pool;
    pool.live_.erase(&freed);
    if (pool.kept_.whole_around(freed.memory.data) == nullptr) return {freed.memory};
    pool.kept_.deallocate(freed);
    return pool.users_ == 0 ? pool.kept_.release_unused() : std::vector<allocation>{};
  }

  void note_other_stream(block& used) {
    std::scoped_lock const lock{mutex_};
    used.has_other_streams = true;
  }

  /// The address by which its resource knows the block.
  [[nodiscard]] std::byte* whole_of(block const& used) {
    std::scoped_lock const lock{mutex_};
    allocation const* const whole = used.pool->kept_.whole_around(used.memory.data);
    return (whole != nullptr ? *whole : used.memory).data;
  }

  [[nodiscard]] std::unordered_set<void*> live_addresses(pool_id id) {
    std::scoped_lock const lock{mutex_};
    std::unordered_set<void*> addresses;
    for (block const* const each : at(id)->live_) addresses.insert(each->memory.data);
    return addresses;
  }

  [[nodiscard]] std::shared_ptr<checkpoint> save(pool_id id) {
    std::scoped_lock const lock{mutex_};
    private_pool& pool = *at(id);
    keep_live(pool, true);
    auto saved = std::make_shared<checkpoint>();
    saved->pool = id;
    for (block const* const each : pool.live_) {
      saved->live.push_back({each->memory.data, each->memory.size, each->requested});
    }
    return saved;
  }

  /// Makes a block of a checkpoint again. Nothing is live at its address.
  [[nodiscard]] std::unique_ptr<block> revive(pool_id id, checkpoint::entry const& saved) {
    std::scoped_lock const lock{mutex_};
    std::shared_ptr<private_pool> const& pool = at(id);
    pool->kept_.wake();
    return std::make_unique<block>(
        block{pool->kept_.allocate_at(saved.data, saved.size), saved.requested, pool, id});
  }

 private:
  struct route {
    pool_id id;
    std::shared_ptr<private_pool> pool;
    stream_filter filter;
    std::thread::id thread = std::this_thread::get_id();
    std::optional<torch_stream> capturing{};  ///< The first stream that was seen to.
    bool is_dropped = false;
  };

  void count_routes() noexcept { has_routes_ = !std::ranges::all_of(routes_, &route::is_dropped); }

  std::shared_ptr<private_pool> const& at(pool_id id) const {
    auto const found = pools_.find(id);
    TORCH_CHECK(found != pools_.end(), "there is no pool (", id.first, ", ", id.second, ")");
    return found->second;
  }

  std::shared_ptr<private_pool> const& add_user(pool_id id) {
    std::shared_ptr<private_pool>& pool = pools_[id];
    if (!pool) pool = std::make_shared<private_pool>();
    ++pool->users_;
    return pool;
  }

  void join(route const& way, stream_ref stream) const {
    std::optional<graph_group>& group = way.pool->group_;
    if (!group) group.emplace(c10::str("torch:", device_, ":", way.id.first, ":", way.id.second));
    try {
      group->add(stream);
    } catch (std::logic_error const&) {
      // Another library allocated first in this capture, so the graph keeps its memory to itself.
      return;
    }
  }

  /// Blocks made for a pool outside a capture are its graphs' inputs, which replays write to.
  static std::vector<allocation> keep_live(private_pool& pool, bool captured_too) {
    std::vector<allocation> kept;
    for (block const* const each : pool.live_) {
      if ((captured_too || !each->memory.is_captured) && pool.kept_.keep(each->memory)) {
        kept.push_back(each->memory);
      }
    }
    return kept;
  }

  int device_;
  std::atomic<bool> has_routes_{false};
  std::mutex mutex_;
  std::map<pool_id, std::shared_ptr<private_pool>> pools_;
  std::vector<route> routes_;
};

}  // namespace millpond::torch_shim
