#pragma once

#include "block.hpp"
#include "block_sharing.hpp"
#include "device_state.hpp"
#include "history_features.hpp"
#include "received_blocks.hpp"
#include "workspaces.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/driver/peer_access.hpp>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

using c10::DeviceIndex;

/// The deleter of every tensor of ours.
void delete_block(void* data) noexcept;

/// PyTorch's CUDA allocator, on the resource of each device.
class allocator final : public history_features {
 public:
  using history_features::history_features;

  std::string name() override { return "millpond"; }
  bool initialized() override { return is_ready_; }
  void init(int device_count) override {
    std::scoped_lock const lock{mutex_};
    if (is_ready_) return;
    TORCH_CHECK(!device_is_simulated(),
                "PyTorch's kernels cannot use millpond's simulated device: unset MILLPOND_DEVICE");
    native().init(device_count);
    for (int each = 0; each < device_count; ++each) {
      devices_.emplace_back(static_cast<DeviceIndex>(each));
    }
    is_ready_ = true;
  }
  /// CUDA cannot be used in the child of a fork, and the memory is still the parent's.
  void note_fork() noexcept { is_forked_ = is_ready_; }
  void share_between_streams(bool shares) noexcept { shares_ = shares; }

  c10::DataPtr allocate(std::size_t bytes) override {
    torch_stream const stream = c10::cuda::getCurrentCUDAStream();
    std::optional<scoped_tag> untagged;
    if (!current_tag().empty() && workspaces_.contains(__builtin_return_address(0))) [[unlikely]] {
      untagged.emplace(memory_tag{});
    }
    if (std::optional<void*> const data = allocate_on(stream, bytes)) [[likely]] {
      return owning(*data, stream.device_index());
    }
    return from_native(stream.device_index(), [&] { return native().allocate(bytes); });
  }
  void* raw_alloc(std::size_t bytes) override {
    return raw_alloc_with_stream(bytes, c10::cuda::getCurrentCUDAStream().stream());
  }
  void* raw_alloc_with_stream(std::size_t bytes, cudaStream_t handle) override {
    torch_stream stream = c10::cuda::getCurrentCUDAStream();
    if (handle != stream.stream()) {
      stream = handle == nullptr || handle == cudaStreamLegacy
                   ? c10::cuda::getDefaultCUDAStream()
                   : c10::cuda::getStreamFromExternal(handle, stream.device_index());
    }
    if (std::optional<void*> const data = allocate_on(stream, bytes)) return *data;
    return from_native(stream.device_index(),
                       [&] { return native().raw_alloc_with_stream(bytes, handle); });
  }

  c10::DeleterFnPtr raw_deleter() const override { return delete_block; }
  void raw_delete(void* data) override {
    if (data == nullptr || is_forked_) return;
    std::unique_ptr<block> const freed = blocks_.take(data);
    if (!freed) return native().raw_delete(data);
    if (freed->share_token != 0) server_.withdraw(*freed);
    if (calls().is_on()) [[unlikely]] {
      detail::attempt([&] { calls().note_freed(*freed); });
    }
    on(freed->memory.stream.device_index()).deallocate(*freed);
  }

  using CUDAAllocator::recordStream;
  void recordStream(c10::DataPtr const& used, torch_stream stream) override {
    if (used.get() == nullptr) return;
    // It passes over memory from elsewhere, such as DLPack or another process.
    if (used.get_deleter() != delete_block) return native().recordStream(used, stream);
    if (block* const found = blocks_.find(used.get())) {
      on(found->memory.stream.device_index()).record_stream(*found, stream);
    }
  }

  void* getBaseAllocation(void* data, std::size_t* size) override {
    block const* const found = blocks_.find(data);
    if (found == nullptr) return native().getBaseAllocation(data, size);
    if (size != nullptr) *size = found->memory.size;
    return data;
  }

  void emptyCache(pool_id pool) override {
    if (!is_ready_ || is_forked_) return;
    if (may_native_have_memory()) native().emptyCache(pool);
    if (pool != pool_id{}) return;  // one of ours caches nothing
    received_.unmap_unused();
    for (device_state& each : devices_) each.empty_cache();
  }

  device_stats getDeviceStats(DeviceIndex device) override {
    accounts& books = on(device).books;
    device_stats stats =
        may_native_have_memory() ? native().getDeviceStats(device) : device_stats{};
    books.add_to(stats);
    return stats;
  }
  void resetPeakStats(DeviceIndex device) override {
    on(device).books.reset_peaks();
    native().resetPeakStats(device);
  }
  void resetAccumulatedStats(DeviceIndex device) override {
    on(device).books.reset_totals();
    native().resetAccumulatedStats(device);
  }

  double getMemoryFraction(DeviceIndex device) override { return on(device).fraction.get(); }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    on(device).fraction.set(fraction);
  }
  void cacheInfo(DeviceIndex device, std::size_t* largest_block) override {
    *largest_block = on(device).fraction.attainable_bytes();
  }
  void attachOutOfMemoryObserver(torch_api::OutOfMemoryObserver observer) override {
    native().attachOutOfMemoryObserver(observer);
    std::scoped_lock const lock{mutex_};
    observers_.push_back(std::move(observer));
  }

  void createOrIncrefPool(DeviceIndex device, pool_id pool, pool_source source) override {
    bool const is_native = source != nullptr || is_native_pool(device, pool);
    if (is_native) native_for_memory().createOrIncrefPool(device, pool, source);
    on(device).pools.retain(pool, is_native);
  }
  void releasePool(DeviceIndex device, pool_id pool) override {
    if (is_forked_) return;
    if (is_native_pool(device, pool)) native().releasePool(device, pool);
    on(device).release_pool(pool);
  }
  int getPoolUseCount(DeviceIndex device, pool_id pool) override {
    return on(device).pools.users(pool);
  }
  void beginAllocateToPool(DeviceIndex device, pool_id pool,
                           private_pools::stream_filter filter) override {
    on(device).drop_failed_captures();
    if (is_native_pool(device, pool)) native().beginAllocateToPool(device, pool, filter);
    on(device).pools.open_route(pool, std::move(filter));
  }
  void endAllocateToPool(DeviceIndex device, pool_id pool) override {
    if (is_native_pool(device, pool)) native().endAllocateToPool(device, pool);
    on(device).pools.close_route(pool);
  }
  bool checkPoolLiveAllocations(DeviceIndex device, pool_id pool,
                                std::unordered_set<void*> const& expected) override {
    return is_native_pool(device, pool) ? native().checkPoolLiveAllocations(device, pool, expected)
                                        : on(device).pools.live_addresses(pool) == expected;
  }

  // In one of our pools, idle memory is there for all, and a block takes no more than it asks for.
#if MILLPOND_TORCH_MINOR >= 11
  void setUseOnOOM(DeviceIndex device, pool_id pool, bool lends) override {
    if (!is_native_pool(device, pool)) return;
    native().setUseOnOOM(device, pool, lends);
    if (lends) has_lending_pool_ = true;
  }
#else
  void setUseOnOOM(DeviceIndex device, pool_id pool) override {
    if (!is_native_pool(device, pool)) return;
    native().setUseOnOOM(device, pool);
    has_lending_pool_ = true;
  }
#endif
#if MILLPOND_TORCH_MINOR >= 10
  void setNoSplit(DeviceIndex device, pool_id pool) override {
    if (is_native_pool(device, pool)) native().setNoSplit(device, pool);
  }
#endif

  std::shared_ptr<torch_api::AllocatorState> getCheckpointState(DeviceIndex device,
                                                                pool_id pool) override {
    if (is_native_pool(device, pool)) return native().getCheckpointState(device, pool);
    return on(device).pools.save(pool);
  }
  torch_api::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<torch_api::AllocatorState> state) override {
    auto const* const ours = dynamic_cast<checkpoint const*>(state.get());
    if (ours == nullptr) return native().setCheckpointPoolState(device, state);
    checkpoint const& saved = *ours;
    device_state& own = on(device);
    torch_api::CheckpointDelta changes;
    for (void* const data : own.pools.live_addresses(saved.pool)) {
      raw_delete(data);
      changes.ptrs_freed.push_back(data);
    }
    for (checkpoint::entry const& each : saved.live) {
      std::unique_ptr<block> revived = own.pools.revive(saved.pool, each);
      own.admit(*revived);
      changes.dataptrs_allocd.push_back(owning(enter(std::move(revived)), device));
    }
    return changes;
  }

  torch_api::ShareableHandle shareIpcHandle(void* data) override {
    block* const found = blocks_.find(data);
    if (found == nullptr) return native().shareIpcHandle(data);
    return {0, server_.offer(*found).text()};
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    init(c10::cuda::device_count());
    std::optional const ticket = share_ticket::parse(handle);
    return ticket ? received_.open(*ticket) : native().getIpcDevPtr(std::move(handle));
  }

#if MILLPOND_TORCH_MINOR >= 14
  bool supportsUserMetadata() override { return true; }
  void annotateMemory(void const* data, std::string const& metadata) override {
    block const* const found = blocks_.find(data);
    if (found == nullptr) return native().annotateMemory(data, metadata);
    snapshot_row row = snapshot_row::of(row_kind::annotate, *found);
    row.user_metadata = std::make_shared<std::string>(metadata);
    if (calls().is_on()) calls().note(std::move(row));
  }
#endif

  [[nodiscard]] std::vector<snapshot_row> snapshot_rows(bool with_history) {
    std::vector<snapshot_row> rows;
    if (!is_ready_) return rows;
    blocks_.for_each(
        [&](block const& each) { rows.push_back(snapshot_row::of(row_kind::live_block, each)); });
    for (DeviceIndex device = 0; device < c10::cuda::device_count(); ++device) {
      for (auto const idle : on(device).idle_ranges()) {
        rows.push_back({row_kind::idle_range, device, idle.data(), idle.size()});
      }
      if (calls().is_on() && on(device).is_used()) {
        calls().note({row_kind::snapshot, device, nullptr, 0, on(device).books.allocated()});
      }
    }
    if (with_history) calls().copy_to(rows);
    return rows;
  }

  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override {
    enable_peer_access(device, owner);
    native().enablePeerAccess(device, owner);
  }
  cudaError_t memcpyAsync(void* to, int to_device, void const* from, int from_device,
                          std::size_t bytes, cudaStream_t stream, bool has_peer_access) override {
    // Without peer access, only this call copies mapped pages between devices.
    if (to_device != from_device && !has_peer_access) {
      return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, stream);
    }
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
  }
  void copy_data(void* to, void const* from, std::size_t bytes) const override {
    C10_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice,
                                   c10::cuda::getCurrentCUDAStream().stream()));
  }

 private:
  static c10::DataPtr owning(void* data, DeviceIndex device) {
    return {data, data, delete_block, {c10::kCUDA, device}};
  }

  device_state& on(DeviceIndex device) {
    if (!is_ready_) init(c10::cuda::device_count());
    TORCH_CHECK(device >= 0 && device < std::ssize(devices_), "there is no CUDA device ", +device);
    return devices_[static_cast<std::size_t>(device)];
  }

  bool is_native_pool(DeviceIndex device, pool_id pool) { return on(device).pools.is_native(pool); }

  void* enter(std::unique_ptr<block> added) {
    void* const data = added->memory.data;
    try {
      if (calls().is_on()) [[unlikely]] {
        calls().note_allocated(*added);
      }
      blocks_.add(added);
    } catch (...) {
      on(added->memory.stream.device_index()).deallocate(*added);
      throw;
    }
    return data;
  }

  /// Empty if the request is for PyTorch's own allocator.
  std::optional<void*> allocate_on(torch_stream stream, std::size_t bytes) {
    if (bytes == 0) return std::optional<void*>{nullptr};
    device_state& own = on(stream.device_index());
    if (!isEnabled()) return std::nullopt;
    // PyTorch's own allocator checks for these whenever it would grow.
    if (server_.has_offers() && bytes >= 1_MiB) [[unlikely]] {
      collect_sent_tensors();
    }
    for (bool has_made_room = false;; has_made_room = true) {
      try {
        std::unique_ptr<block> added = own.allocate(bytes, stream, shares_);
        return added ? std::optional{enter(std::move(added))} : std::nullopt;
      } catch (out_of_memory const& error) {
        if (!has_made_room && make_room(own)) continue;
        if (has_lending_pool_) return std::nullopt;
        throw_out_of_memory(stream, bytes, error);
      }
    }
  }

  /// Returns whether a request that has failed may now succeed.
  bool make_room(device_state& own) {
    bool const has_routes = own.pools.has_routes();
    own.drop_failed_captures();
    // To empty it frees memory, which a capture forbids.
    bool const empties_native = may_native_have_memory() && !own.pools.has_routes();
    if (empties_native) native().emptyCache({});
    return collect_sent_tensors() || has_routes || empties_native;
  }

  /// That allocator knows nothing of what our resource holds idle.
  template <class Allocate>
  std::invoke_result_t<Allocate> from_native(DeviceIndex device, Allocate allocate) {
    static_cast<void>(native_for_memory());
    try {
      return allocate();
    } catch (c10::Error const&) {
      per_device_resource(device).trim();
    }
    return allocate();
  }

  /// PyTorch holds a sent tensor until it is asked to check whether the receiver is done with it.
  static bool collect_sent_tensors() {
    bool freed = false;
    auto* const callbacks = c10::FreeCudaMemoryCallbacksRegistry();
    for (auto const& key : callbacks->Keys()) freed = callbacks->Create(key)->Execute() || freed;
    return freed;
  }

  [[noreturn]] void throw_out_of_memory(torch_stream stream, std::size_t bytes,
                                        out_of_memory const& error) {
    DeviceIndex const device = stream.device_index();
    std::size_t const free = available_device_memory(device).free;
    accounts& books = on(device).books;
    books.note_out_of_memory(bytes);
    if (calls().is_on()) {
      calls().note({row_kind::oom, device, nullptr, free, bytes, stream.stream()});
    }
    std::unique_lock lock{mutex_};
    std::vector const observers = observers_;
    lock.unlock();
    for (auto const& observer : observers) {
      observer(device, bytes, on(device).fraction.allowed_bytes(), free);
    }
    // Libraries that retry with a smaller batch look for the first words.
    C10_THROW_ERROR(
        OutOfMemoryError,
        c10::str("CUDA out of memory. Tried to allocate ", format_bytes(bytes), " on GPU ", +device,
                 ", where PyTorch has ", format_bytes(books.allocated()),
                 " allocated. millpond is ", error.what()));
  }

  std::atomic<bool> is_ready_{false};
  std::atomic<bool> shares_{false};
  std::atomic<bool> has_lending_pool_{false};
  bool is_forked_ = false;
  std::deque<device_state> devices_;  // fixed once ready
  block_table blocks_;
  block_server server_;
  received_blocks received_;
  workspace_callers workspaces_;
  std::mutex mutex_;
  std::vector<torch_api::OutOfMemoryObserver> observers_;
};

}  // namespace millpond::torch_shim
