// PyTorch's CUDA allocator, on the resource of each device. millpond.torch compiles this file
// against the installed PyTorch. It is the only source file, as c10's headers take seconds to read.

#include "block.hpp"
#include "block_sharing.hpp"
#include "device_state.hpp"
#include "unsupported.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/peer_access.hpp>

#include <pthread.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace millpond::torch_shim {
namespace {

using c10::DeviceIndex;

void delete_block(void* data) noexcept;

class allocator final : public refusing_allocator {
 public:
  explicit allocator(CUDAAllocator& replaced) noexcept : replaced_{&replaced} {}

  std::string name() override { return "millpond"; }
  bool initialized() override { return is_ready_; }
  void init(int device_count) override {
    std::scoped_lock const lock{mutex_};
    if (is_ready_) return;
    TORCH_CHECK(!device_is_simulated(),
                "PyTorch's kernels cannot use millpond's simulated device: unset MILLPOND_DEVICE");
    for (int each = 0; each < device_count; ++each) {
      devices_.emplace_back(static_cast<DeviceIndex>(each));
    }
    is_ready_ = true;
  }
  /// CUDA cannot be used in the child of a fork, and the memory is still the parent's.
  void note_fork() noexcept { is_forked_ = is_ready_; }

  c10::DataPtr allocate(std::size_t bytes) override {
    torch_stream const stream = c10::cuda::getCurrentCUDAStream();
    return owning(allocate_on(stream, bytes), stream.device_index());
  }
  void* raw_alloc(std::size_t bytes) override {
    return allocate_on(c10::cuda::getCurrentCUDAStream(), bytes);
  }
  void* raw_alloc_with_stream(std::size_t bytes, cudaStream_t handle) override {
    torch_stream const current = c10::cuda::getCurrentCUDAStream();
    if (handle == current.stream()) return allocate_on(current, bytes);
    return allocate_on(handle == nullptr || handle == cudaStreamLegacy
                           ? c10::cuda::getDefaultCUDAStream()
                           : c10::cuda::getStreamFromExternal(handle, current.device_index()),
                       bytes);
  }

  c10::DeleterFnPtr raw_deleter() const override { return delete_block; }
  void raw_delete(void* data) override {
    if (data == nullptr || is_forked_) return;
    std::unique_ptr<block> const freed = blocks_.take(data);
    TORCH_CHECK(freed, "invalid device pointer: millpond has no live block of PyTorch's at ", data);
    if (freed->share_token != 0) server_.withdraw(*freed);
    on(freed->memory.stream.device_index()).deallocate(*freed);
  }

  using CUDAAllocator::recordStream;
  void recordStream(c10::DataPtr const& used, torch_stream stream) override {
    // Memory from elsewhere, such as DLPack or another process, is its owner's responsibility.
    if (used.get() == nullptr || used.get_deleter() != delete_block) return;
    block& found = block_at(used.get());
    on(found.memory.stream.device_index()).record_stream(found, stream);
  }

  void* getBaseAllocation(void* data, std::size_t* size) override {
    block const& found = block_at(data);
    if (size != nullptr) *size = found.memory.size;
    return data;
  }

  void emptyCache(pool_id pool) override {
    if (!is_ready_ || pool != pool_id{}) return;  // a private pool caches nothing
    for (device_state& each : devices_) each.empty_cache();
  }

  torch_api::DeviceStats getDeviceStats(DeviceIndex device) override {
    return on(device).books.read();
  }
  void resetPeakStats(DeviceIndex device) override { on(device).books.reset_peaks(); }
  void resetAccumulatedStats(DeviceIndex device) override { on(device).books.reset_totals(); }

  double getMemoryFraction(DeviceIndex device) override { return on(device).fraction.get(); }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    on(device).fraction.set(fraction);
  }
  void cacheInfo(DeviceIndex device, std::size_t* largest_block) override {
    *largest_block = on(device).fraction.attainable_bytes();
  }
  void attachOutOfMemoryObserver(torch_api::OutOfMemoryObserver observer) override {
    std::scoped_lock const lock{mutex_};
    observers_.push_back(std::move(observer));
  }

  void createOrIncrefPool(DeviceIndex device, pool_id pool,
                          std::shared_ptr<CUDAAllocator> source) override {
    if (source) {
      refuse("a torch.cuda.MemPool with an allocator of its own",
             "Leave the allocator out, or choose the memory with MILLPOND_RESOURCE.");
    }
    on(device).pools.retain(pool);
  }
  void releasePool(DeviceIndex device, pool_id pool) override {
    if (!is_forked_) on(device).release_pool(pool);
  }
  int getPoolUseCount(DeviceIndex device, pool_id pool) override {
    return on(device).pools.users(pool);
  }
  void beginAllocateToPool(DeviceIndex device, pool_id pool,
                           private_pools::stream_filter filter) override {
    on(device).pools.open_route(pool, std::move(filter));
  }
  void endAllocateToPool(DeviceIndex device, pool_id pool) override {
    on(device).pools.close_route(pool);
  }
  bool checkPoolLiveAllocations(DeviceIndex device, pool_id pool,
                                std::unordered_set<void*> const& expected) override {
    return on(device).pools.live_addresses(pool) == expected;
  }

  std::shared_ptr<torch_api::AllocatorState> getCheckpointState(DeviceIndex device,
                                                                pool_id pool) override {
    return on(device).pools.save(pool);
  }
  torch_api::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<torch_api::AllocatorState> state) override {
    auto const& saved = dynamic_cast<checkpoint const&>(*state);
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
    return {0, server_.offer(block_at(data)).text()};
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    if (std::optional const ticket = share_ticket::parse(handle)) return fetch_block(*ticket);
    std::scoped_lock const lock{mutex_};
    if (!replaced_->initialized()) replaced_->init(c10::cuda::device_count());
    return replaced_->getIpcDevPtr(std::move(handle));
  }

  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override {
    enable_peer_access(device, owner);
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

  block& block_at(void* data) {
    block* const found = blocks_.find(data);
    TORCH_CHECK(found, "invalid device pointer: millpond has no live block of PyTorch's at ", data);
    return *found;
  }

  void* enter(std::unique_ptr<block> added) {
    void* const data = added->memory.data;
    try {
      blocks_.add(added);
    } catch (...) {
      on(added->memory.stream.device_index()).deallocate(*added);
      throw;
    }
    return data;
  }

  void* allocate_on(torch_stream stream, std::size_t bytes) {
    if (bytes == 0) return nullptr;
    device_state& own = on(stream.device_index());
    // PyTorch's own allocator checks for these whenever it would grow.
    if (server_.has_offers() && bytes >= 1_MiB) [[unlikely]] {
      collect_sent_tensors();
    }
    for (;;) {
      try {
        return enter(own.allocate(bytes, stream));
      } catch (out_of_memory const& error) {
        if (!collect_sent_tensors()) {
          throw_out_of_memory(stream.device_index(), bytes, error);
        }
      }
    }
  }

  /// PyTorch holds a sent tensor until it is asked to check whether the receiver is done with it.
  static bool collect_sent_tensors() {
    bool freed = false;
    auto* const callbacks = c10::FreeCudaMemoryCallbacksRegistry();
    for (auto const& key : callbacks->Keys()) freed = callbacks->Create(key)->Execute() || freed;
    return freed;
  }

  [[noreturn]] void throw_out_of_memory(DeviceIndex device, std::size_t bytes,
                                        out_of_memory const& error) {
    accounts& books = on(device).books;
    books.note_out_of_memory(bytes);
    std::unique_lock lock{mutex_};
    std::vector const observers = observers_;
    lock.unlock();
    for (auto const& observer : observers) {
      observer(device, bytes, on(device).fraction.allowed_bytes(),
               available_device_memory(device).free);
    }
    // Libraries that retry with a smaller batch look for the first words.
    C10_THROW_ERROR(
        OutOfMemoryError,
        c10::str("CUDA out of memory. Tried to allocate ", format_bytes(bytes), " on GPU ", +device,
                 ", where PyTorch has ", format_bytes(books.allocated()),
                 " allocated. millpond is ", error.what()));
  }

  CUDAAllocator* replaced_;
  std::atomic<bool> is_ready_{false};
  bool is_forked_ = false;
  std::deque<device_state> devices_;  // fixed once ready
  block_table blocks_;
  block_server server_;
  std::mutex mutex_;
  std::vector<torch_api::OutOfMemoryObserver> observers_;
};

allocator* installed = nullptr;  // never destroyed, as tensors are freed until the process ends

void delete_block(void* data) noexcept {
  detail::attempt({.report = "freeing a tensor"}, [&] { installed->raw_delete(data); });
}

}  // namespace
}  // namespace millpond::torch_shim

/// Returns false, and changes nothing, if PyTorch has started to use another allocator.
extern "C" [[gnu::visibility("default")]] bool millpond_torch_install() {
  using namespace millpond::torch_shim;
  torch_api::CUDAAllocator* const before = torch_api::get();
  if (before == installed) return true;
  if (before->initialized()) return false;
  installed = new allocator{*before};
  pthread_atfork(nullptr, nullptr, [] { installed->note_fork(); });
  torch_api::allocator = installed;
  c10::SetAllocator(c10::kCUDA, installed);
  return true;
}
