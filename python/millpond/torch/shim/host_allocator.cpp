// PyTorch's allocator of pinned memory. It is a library of its own, compiled only for a program
// that asks for it, since it needs ATen where the device's allocator needs only c10.

#include "streams.hpp"

#include <millpond/containers/stream_allocator.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <ATen/core/CachingHostAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace millpond::torch_shim {
namespace {

void delete_pinned(void* data) noexcept;

/// How many of PyTorch's host pools the calling thread has chosen to allocate from.
thread_local int native_pools_in_use = 0;

/// Serves from `default_pinned_resource`. PyTorch's own keeps its blocks, and its pools for graphs.
class host_allocator final : public at::HostAllocator {
 public:
  explicit host_allocator(at::HostAllocator& native) noexcept : native_{native} {}

  void turn(bool on) noexcept { is_on_ = on; }
  /// The child of a fork made before the first block can do everything.
  void note_fork() noexcept { is_forked_ = !pools_.empty(); }

  c10::DataPtr allocate(std::size_t bytes) override {
    if (!is_on_ || bytes == 0 || native_pools_in_use != 0) return native_.allocate(bytes);
    // As PyTorch's own does, so that no context is made on a device that the program does not use.
    c10::cuda::OptionalCUDAGuard const guard{c10::cuda::getDeviceIndexWithPrimaryContext()};
    block const added{default_pinned_resource(), bytes};
    auto* const data = static_cast<std::byte*>(take(added));
    auto undo = c10::make_scope_exit([&] { added.free(data); });
    // A graph reads it at each replay.
    if (torch_stream const current = c10::cuda::getCurrentCUDAStream(); is_capturing(current)) {
      record_use(added, data, current);
    }
    std::scoped_lock const lock{mutex_};
    if (std::ranges::count(pools_, added.pool) == 0) pools_.push_back(added.pool);
    blocks_.emplace(data, added);
    live_bytes_.increase(bytes);
    undo.release();
    return {data, data, delete_pinned, c10::kCPU};
  }

  void deallocate(void* data) {
    if (is_forked_) return;  // the mutex may be held, and the memory is the parent's
    std::unique_lock lock{mutex_};
    auto const freed = blocks_.extract(static_cast<std::byte*>(data));
    live_bytes_.decrease(freed.mapped().bytes);
    lock.unlock();
    freed.mapped().free(data);
  }

  /// `data` may point into a block.
  bool record_event(void* data, void* context, c10::Stream stream) override {
    auto const found = block_around(static_cast<std::byte*>(data));
    if (!found) return native_.record_event(data, context, stream);
    record_use(found->second, found->first, torch_stream{stream});
    return true;
  }

  void copy_data(void* to, void const* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void empty_cache() override {
    native_.empty_cache();
    for (any_host_resource const& each : pools()) each.trim();
  }

  at::HostStats get_stats() override {
    at::HostStats stats = native_.get_stats();
#if MILLPOND_TORCH_MINOR >= 10
    auto [live, reserved] = std::tie(stats.active_bytes, stats.allocated_bytes);
#else
    auto [live, reserved] = std::tie(stats.allocated_bytes, stats.reserved_bytes);
#endif
    for (any_host_resource const& each : pools()) {
      memory_usage const usage = each.usage();
      reserved.current += static_cast<std::int64_t>(usage.reserved);
      reserved.peak += static_cast<std::int64_t>(usage.peak_reserved);
    }
    std::scoped_lock const lock{mutex_};
    live = {live.current + live_bytes_.current, live.peak + live_bytes_.peak,
            live.allocated + live_bytes_.allocated, live.freed + live_bytes_.freed};
    return stats;
  }
  void reset_accumulated_stats() override {
    native_.reset_accumulated_stats();
    std::scoped_lock const lock{mutex_};
    live_bytes_.reset_accumulated();
  }
  void reset_peak_stats() override {
    native_.reset_peak_stats();
    for (any_host_resource const& each : pools()) {
      find_layer<pool_resource>(each).value().reset_peaks();
    }
    std::scoped_lock const lock{mutex_};
    live_bytes_.reset_peak();
  }

#if MILLPOND_TORCH_MINOR >= 11
  void begin_allocate_to_pool(c10::MempoolId_t pool,
                              std::function<bool(c10::Stream)> filter) override {
    native_.begin_allocate_to_pool(pool, std::move(filter));
  }
  void end_allocate_to_pool(c10::MempoolId_t pool) override { native_.end_allocate_to_pool(pool); }
  void release_pool(c10::MempoolId_t pool) override { native_.release_pool(pool); }
#endif
#if MILLPOND_TORCH_MINOR >= 16
  void create_pool(c10::MempoolId_t pool) override { native_.create_pool(pool); }
  bool retain_pool(c10::MempoolId_t pool) override { return native_.retain_pool(pool); }
  int get_pool_use_count(c10::MempoolId_t pool) override {
    return native_.get_pool_use_count(pool);
  }
  bool is_host_mem_pool(c10::MempoolId_t pool) override { return native_.is_host_mem_pool(pool); }
  void begin_allocate_current_thread_to_pool(c10::MempoolId_t pool) override {
    native_.begin_allocate_current_thread_to_pool(pool);
    ++native_pools_in_use;
  }
  void end_allocate_current_thread_to_pool(c10::MempoolId_t pool) override {
    native_.end_allocate_current_thread_to_pool(pool);
    --native_pools_in_use;
  }
#endif

 private:
  struct block {
    any_host_resource pool;
    std::size_t bytes;

    /// As from `cudaHostAlloc`. Direct I/O needs whole pages.
    [[nodiscard]] std::size_t alignment() const noexcept { return bytes >= 4_KiB ? 4_KiB : 512; }
    /// The pool holds it back for the streams that were recorded.
    void free(void* data) const noexcept { pool.deallocate_sync(data, bytes, alignment()); }
  };

  static void* take(block const& wanted) try {
    return wanted.pool.allocate_sync(wanted.bytes, wanted.alignment());
  } catch (out_of_memory const& error) {
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("No pinned host memory: millpond is ", error.what()));
  }

  static void record_use(block const& used, void* data, torch_stream stream) {
    if (is_capturing(stream)) {
      // The device's allocator must see a capture first, or its graph could share no memory.
      auto& device = *c10::cuda::CUDACachingAllocator::get();
      c10::cuda::CUDAStreamGuard const current{stream};
      device.raw_delete(device.raw_alloc(1));
    }
    used.pool.record_use(data, ref_of(stream));
  }

  [[nodiscard]] std::optional<std::pair<std::byte*, block>> block_around(std::byte* data) {
    std::scoped_lock const lock{mutex_};
    auto const after = blocks_.upper_bound(data);
    if (after == blocks_.begin()) return std::nullopt;
    auto const& before = *std::prev(after);
    if (data >= before.first + before.second.bytes) return std::nullopt;
    return before;
  }

  [[nodiscard]] std::vector<any_host_resource> pools() {
    if (is_forked_) return {};
    std::scoped_lock const lock{mutex_};
    return pools_;
  }

  at::HostAllocator& native_;
  std::atomic<bool> is_on_{false};
  bool is_forked_ = false;
  std::mutex mutex_;
  std::map<std::byte*, block> blocks_;
  std::vector<any_host_resource> pools_;
  c10::CachingAllocator::Stat live_bytes_;
};

host_allocator* installed =
    nullptr;  // never destroyed, as tensors are freed until the process ends

void delete_pinned(void* data) noexcept {
  detail::attempt({.report = "freeing a pinned tensor"}, [&] { installed->deallocate(data); });
}

}  // namespace

/// Whether later pinned tensors are millpond's.
extern "C" [[gnu::visibility("default")]] void millpond_torch_serve_pinned(bool serves) {
  if (installed == nullptr) {
    installed = new host_allocator{*at::getHostAllocator(c10::kCUDA)};
    pthread_atfork(nullptr, nullptr, [] { installed->note_fork(); });
    at::setHostAllocator(c10::kCUDA, installed, 1);
  }
  installed->turn(serves);
}

}  // namespace millpond::torch_shim
