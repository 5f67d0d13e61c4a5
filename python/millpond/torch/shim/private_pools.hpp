#pragma once

#include "block.hpp"
#include "kept_memory.hpp"

#include <millpond/ordering/graph_group.hpp>

#include <c10/cuda/CUDACachingAllocator.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <unordered_set>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

using pool_id = c10::MempoolId_t;

/// What PyTorch calls a pool: the memory of some graphs that share. Its blocks come from the
/// device's resource like any other, and the `graph_group` lets its captures share them.
class private_pool {
  friend class private_pools;

  std::optional<graph_group> group_;  // while it has users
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
    std::shared_ptr<private_pool> pool;
    bool is_capturing = false;
    std::vector<allocation> newly_kept;  ///< The caller records the stream's use of these.
  };

  explicit private_pools(int device) noexcept : device_{device} {}

  void retain(pool_id id) {
    std::scoped_lock const lock{mutex_};
    add_user(id);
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
    has_routes_ = !routes_.empty();
  }

  [[nodiscard]] bool has_routes() const noexcept { return has_routes_; }

  /// Comes before any call on `stream` reaches a resource, so that its capture joins its group.
  [[nodiscard]] destination follow(torch_stream stream, stream_ref as_ref) {
    destination found{nullptr, is_capturing(stream), {}};
    std::scoped_lock const lock{mutex_};
    route* newest = nullptr;
    int matches = 0;
    for (route& each : routes_) {
      if (each.pool->users_ == 0 || !each.filter(stream.stream())) continue;
      newest = &each;
      ++matches;
    }
    if (newest == nullptr) return found;
    found.pool = newest->pool;
    if (found.is_capturing && !std::exchange(newest->has_seen_capture, true)) {
      // With several routes, the graph's cannot be identified. Not sharing is always safe.
      if (matches == 1) join(*found.pool, as_ref);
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

  /// Returns the address by which its resource knows the block.
  [[nodiscard]] std::byte* note_other_stream(block& used) {
    std::scoped_lock const lock{mutex_};
    used.has_other_streams = true;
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
        block{pool->kept_.allocate_at(saved.data, saved.size), saved.requested, pool});
  }

 private:
  struct route {
    pool_id id;
    std::shared_ptr<private_pool> pool;
    stream_filter filter;
    bool has_seen_capture = false;
  };

  std::shared_ptr<private_pool> const& at(pool_id id) const {
    auto const found = pools_.find(id);
    TORCH_CHECK(found != pools_.end(), "there is no pool (", id.first, ", ", id.second, ")");
    return found->second;
  }

  std::shared_ptr<private_pool> const& add_user(pool_id id) {
    std::shared_ptr<private_pool>& pool = pools_[id];
    if (!pool) {
      pool = std::make_shared<private_pool>();
      pool->group_.emplace(c10::str("torch:", device_, ":", id.first, ":", id.second));
    }
    ++pool->users_;
    return pool;
  }

  static void join(private_pool const& pool, stream_ref stream) {
    try {
      pool.group_->add(stream);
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
