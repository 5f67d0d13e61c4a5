#pragma once

#include "accounts.hpp"
#include "block.hpp"
#include "memory_fraction.hpp"
#include "private_pools.hpp"
#include "streams.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/device_wait.hpp>

#include <c10/cuda/CUDAFunctions.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

/// Passes PyTorch's calls for one device to the resource of that device.
class device_state {
 public:
  explicit device_state(c10::DeviceIndex device)
      : books{device}, fraction{device}, pools{device}, device_{device} {}

  /// Null if the allocation is for a pool that PyTorch's own allocator serves.
  [[nodiscard]] std::unique_ptr<block> allocate(std::size_t bytes, torch_stream stream,
                                                bool is_shared_between_streams) {
    if (!is_used_) is_used_ = true;
    // A size that would overflow is passed on unrounded, to be refused.
    std::size_t const size = std::max(bytes, align_up(bytes, block_step));
    std::unique_ptr<block> added{new block{{per_device_resource(device_), stream, size}, bytes}};
    allocation& memory = added->memory;
    if (pools.has_routes()) [[unlikely]] {
      private_pools::destination found = follow(stream);
      if (found.is_native) return nullptr;
      added->pool = std::move(found.pool);
      added->owner = found.id;
      memory.is_captured = found.is_capturing;
      memory.tag = current_tag();
      if (added->pool) reuse_kept_memory(*added);
    }
    if (memory.data == nullptr) [[likely]] {
      fraction.follow(memory.resource);
      if (!is_shared_between_streams) memory.keeper = keeper_of(stream);
      memory.data =
          static_cast<std::byte*>(memory.resource.allocate(stream_of(memory), size, block_step));
    }
    admit(*added);
    return added;
  }

  void admit(block& added) {
    if (added.pool) pools.add(added);
    books.note_allocated(added);
  }

  void deallocate(block& freed) {
    books.note_freed(freed);
    // PyTorch waits for a stream's work up to the free, and a resource for a raw one's up to the
    // call.
    for (torch_stream const user : freed.external_users) {
      detail::attempt({.report = "ordering a freed tensor"}, [&] { record_stream(freed, user); });
    }
    std::optional<torch_stream> const current = current_stream_if_any(device_);
    if (pools.has_routes()) [[unlikely]] {
      if (current) follow(*current);
    }
    if (!freed.pool) [[likely]] {
      give_back(freed.memory, current);
    } else {
      for (allocation const& each : pools.remove(freed)) give_back(each, current);
    }
  }

  void record_stream(block& used, torch_stream stream) {
    if (stream == used.memory.stream) return;
    if (pools.has_routes()) follow(stream);
    if (used.pool) pools.note_other_stream(used);
    std::byte* const data = used.pool ? pools.whole_of(used) : used.memory.data;
    used.memory.resource.record_use(data, ref_of(stream));
    if (!is_external(stream)) return;
    std::scoped_lock const lock{external_users_mutex_};
    if (std::ranges::count(used.external_users, stream) == 0) used.external_users.push_back(stream);
  }

  void release_pool(pool_id id) {
    std::optional<torch_stream> const current = current_stream_if_any(device_);
    if (current && pools.has_routes()) follow(*current);
    for (allocation const& each : pools.release(id)) give_back(each, current);
  }

  void drop_failed_captures() {
    for (allocation const& each : pools.drop_failed_captures()) give_back(each, std::nullopt);
  }

  void empty_cache() {
    if (!is_used_) return;  // or a context would be made on every device
    drop_failed_captures();
    // As `cudaFree` does under PyTorch's own allocator, and programs count on it.
    detail::wait_for_device(device_);
    per_device_resource(device_).trim();
  }

  [[nodiscard]] bool is_used() const noexcept { return is_used_; }
  /// Empty until PyTorch has allocated on the device, or a context would be made there.
  [[nodiscard]] std::vector<std::span<std::byte>> idle_ranges() const {
    if (!is_used_) return {};
    auto const pool = find_layer<pool_resource>(per_device_resource(device_));
    return pool ? pool->idle_ranges() : std::vector<std::span<std::byte>>{};
  }

  accounts books;
  memory_fraction fraction;
  private_pools pools;

 private:
  private_pools::destination follow(torch_stream stream) {
    stream_ref const ref = ref_of(stream);
    private_pools::destination found = pools.follow(stream, ref);
    for (allocation const& each : found.newly_kept) each.resource.record_use(each.data, ref);
    return found;
  }

  /// Leaves `added` with no memory unless its pool has kept some. What is asleep goes back, so that
  /// the resource refuses the request.
  void reuse_kept_memory(block& added) {
    allocation const wanted = added.memory;
    added.memory = pools.reuse(*added.pool, wanted.size, wanted.stream).value_or(wanted);
    if (added.memory.data == nullptr ||
        !added.memory.resource.share()->is_asleep(pools.whole_of(added)))
      return;
    for (allocation const& each : pools.remove(added)) give_back(each, std::nullopt);
    added.memory = wanted;
  }

  [[nodiscard]] static stream_ref stream_of(allocation const& memory) {
    return memory.keeper ? memory.keeper->attached() : ref_of(memory.stream);
  }

  void give_back(allocation const& memory, std::optional<torch_stream> current) {
    bool const is_current = current == memory.stream;
    bool const is_own = !is_external(memory.stream);
    // PyTorch's own free makes no call on the stream, which may be gone if it is external, or be
    // capturing in another thread if it is not current.
    bool may_touch = memory.keeper ? is_current && is_own : is_current || is_own;
    if (pools.has_routes() && current && is_capturing(*current)) [[unlikely]] {
      if (is_current || (is_own && is_capturing(memory.stream))) {
        may_touch = true;
      } else {
        hold_for(*current, memory);
      }
    }
    stream_ref const stream = may_touch       ? stream_of(memory)
                              : memory.keeper ? memory.keeper->detached()
                                              : detail::all_streams(device_);
    memory.resource.deallocate(stream, memory.data, memory.size, block_step);
  }

  /// A block that is dropped in a capture stays with the graph, whose replays may read it.
  static void hold_for(torch_stream capturing, allocation const& memory) noexcept {
    // The program did not ask for it, so a resource without `record_use` must still work.
    detail::attempt([&] { memory.resource.record_use(memory.data, ref_of(capturing)); });
  }

  c10::DeviceIndex device_;
  std::atomic<bool> is_used_{false};
  std::mutex external_users_mutex_;
};

}  // namespace millpond::torch_shim
