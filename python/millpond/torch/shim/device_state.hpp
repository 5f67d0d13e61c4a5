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
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

/// Passes PyTorch's calls for one device to the resource of that device.
class device_state {
 public:
  explicit device_state(c10::DeviceIndex device)
      : books{device}, fraction{device}, pools{device}, device_{device} {}

  [[nodiscard]] std::unique_ptr<block> allocate(std::size_t bytes, torch_stream stream) {
    if (!is_used_) is_used_ = true;
    // A size that would overflow is passed on unrounded, to be refused.
    std::size_t const size = std::max(bytes, align_up(bytes, block_step));
    std::unique_ptr<block> added{new block{{per_device_resource(device_), stream, size}, bytes}};
    allocation& memory = added->memory;
    if (pools.has_routes()) [[unlikely]] {
      private_pools::destination found = follow(stream);
      added->pool = std::move(found.pool);
      memory.is_captured = found.is_capturing;
      if (added->pool) memory = pools.reuse(*added->pool, size, stream).value_or(memory);
    }
    if (memory.data == nullptr) [[likely]] {
      fraction.follow(memory.resource);
      memory.data =
          static_cast<std::byte*>(memory.resource.allocate(ref_of(stream), size, block_step));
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
      if (!is_external(freed.memory.stream)) follow(freed.memory.stream);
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
    std::byte* const data = used.pool ? pools.note_other_stream(used) : used.memory.data;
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

  void empty_cache() {
    if (!is_used_) return;  // or a context would be made on every device
    // As `cudaFree` does under PyTorch's own allocator, and programs count on it.
    detail::wait_for_device(device_);
    per_device_resource(device_).trim();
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

  static void free_on(stream_ref stream, allocation const& memory) noexcept {
    memory.resource.deallocate(stream, memory.data, memory.size, block_step);
  }

  void give_back(allocation const& memory, std::optional<torch_stream> current) {
    if (current != memory.stream) [[unlikely]] {
      if (current) hold_for(*current, memory);
      // PyTorch lets a tensor outlive such a stream.
      if (is_external(memory.stream)) return free_on(detail::all_streams(device_), memory);
    }
    free_on(ref_of(memory.stream), memory);
  }

  /// PyTorch's own allocator hands a block only to the stream that allocated it, so many programs
  /// omit `record_stream` on the stream that consumes it. Here any stream may be next.
  void hold_for(torch_stream consumer, allocation const& memory) {
    // Within a capture, memory goes only to the stream that allocated it.
    if (memory.is_captured && pools.has_routes()) return;
    try {
      memory.resource.record_use(memory.data, ref_of(consumer));
    } catch (std::exception const&) {
      // The program did not ask for it, so a resource without `record_use` must still work.
      return;
    }
  }

  c10::DeviceIndex device_;
  std::atomic<bool> is_used_{false};
  std::mutex external_users_mutex_;
};

}  // namespace millpond::torch_shim
