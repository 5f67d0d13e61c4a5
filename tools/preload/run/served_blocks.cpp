#include "preload/run/served_blocks.hpp"

#include "core/immortal.hpp"
#include "core/spin_lock.hpp"
#include "preload/run/accounts.hpp"
#include "preload/run/driver_calls.hpp"
#include "preload/run/process.hpp"
#include "preload/run/serving_stack.hpp"
#include "preload/run/stack_watcher.hpp"

#include <millpond/core/device_wait.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/tag.hpp>

#include <absl/cleanup/cleanup.h>

#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace millpond::run {
namespace {

using detail::layer_share;
using detail::pointer_to;

/// What `cuMemAlloc` gives in practice, and a texture needs.
constexpr std::size_t block_alignment = 512;

struct entry {
  served_block block;
  /// Empty once it is freed. A second free is then refused, where the driver might free a chunk.
  layer_share stack;
};

/// No two entries overlap.
class served_table {
 public:
  void add(served_block block, layer_share stack) {
    std::scoped_lock const lock{lock_};
    block.buffer_id = ++last_buffer_id_;
    auto const added = entries_.insert_or_assign(block.begin, entry{block, std::move(stack)}).first;
    entries_.erase(std::next(added), entries_.lower_bound(block.begin + block.bytes));
    if (added != entries_.begin() && holds(std::prev(added)->second, block.begin))
      entries_.erase(std::prev(added));
  }

  /// The entry as it was. It is freed from now on.
  [[nodiscard]] std::optional<entry> take(CUdeviceptr begin) noexcept {
    std::scoped_lock const lock{lock_};
    auto const found = entries_.find(begin);
    if (found == entries_.end()) return std::nullopt;
    return entry{found->second.block, std::move(found->second.stack)};
  }

  void put_back(entry taken) noexcept {
    std::scoped_lock const lock{lock_};
    entries_.at(taken.block.begin) = std::move(taken);
  }

  [[nodiscard]] std::vector<entry> take_all(context_id ended) {
    std::vector<entry> taken;
    std::scoped_lock const lock{lock_};
    for (auto& [begin, each] : entries_) {
      if (each.stack && each.block.owner.id == ended)
        taken.push_back({each.block, std::move(each.stack)});
    }
    return taken;
  }

  [[nodiscard]] std::optional<served_block> find_live(CUdeviceptr inside) noexcept {
    std::scoped_lock const lock{lock_};
    auto const after = entries_.upper_bound(inside);
    if (after == entries_.begin()) return std::nullopt;
    entry const& found = std::prev(after)->second;
    return found.stack && holds(found, inside) ? std::optional{found.block} : std::nullopt;
  }

 private:
  static bool holds(entry const& each, CUdeviceptr inside) noexcept {
    return inside - each.block.begin < each.block.bytes;
  }

  detail::spin_lock lock_;
  std::map<CUdeviceptr, entry> entries_;
  unsigned long long last_buffer_id_ = 1ULL << 62U;  // the driver counts from one
};

served_table& table() { return detail::immortal<served_table>(); }

void give_back(entry const& freed, stream_ref stream) noexcept {
  resource_ref{*freed.stack}.deallocate(stream, pointer_to(freed.block.begin), freed.block.bytes,
                                        block_alignment);
}

CUresult result_of_current_exception() noexcept {
  try {
    throw;
  } catch (std::bad_alloc const&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (cuda_error const& error) {
    return static_cast<CUresult>(error.code());
  } catch (std::exception const& error) {
    note(error.what());
    return CUDA_ERROR_UNKNOWN;
  }
}

}  // namespace

std::optional<CUresult> serve_block(CUdeviceptr* result, std::size_t bytes) noexcept try {
  if (!this_process().serves || result == nullptr || bytes == 0) return std::nullopt;
  std::optional<context> const current = find_context();
  layer_share stack = current ? stack_to_serve(*current, bytes) : layer_share{};
  if (!stack) return std::nullopt;

  entry made{{.bytes = bytes, .owner = *current}, std::move(stack)};
  MILLPOND_DRIVER(cuCtxGetCurrent)(&made.block.context_handle);
  scoped_tag const untagged{memory_tag{}};  // a library's memory must not sleep with its caller's
  context_of_stack_blocks = current->id;
  absl::Cleanup const restore = [] { context_of_stack_blocks = 0; };
  made.block.begin =
      detail::address_of(resource_ref{*made.stack}.allocate_sync(bytes, block_alignment));
  absl::Cleanup undo = [&] { give_back(made, stream_ref::none()); };
  table().add(made.block, made.stack);
  std::move(undo).Cancel();
  *result = made.block.begin;
  return CUDA_SUCCESS;
} catch (...) {
  return result_of_current_exception();
}

std::optional<CUresult> free_served_block(CUdeviceptr begin, stream_ref stream) noexcept {
  if (!this_process().serves) return std::nullopt;
  std::optional<entry> taken = table().take(begin);
  if (!taken) return std::nullopt;
  if (!taken->stack) {
    // The driver may since have had the address back, and have given it out itself.
    if (the_accounts().find(pointer_to(begin))) return std::nullopt;
    return CUDA_ERROR_INVALID_VALUE;
  }
  try {
    if (stream.is_none()) timed([&] { detail::wait_for_device(taken->block.owner.device); });
  } catch (...) {
    // Work may still use it. As for the driver's blocks, the program is not to blame for that.
    the_accounts().deallocate(stream, pointer_to(begin), [] { return nullptr; });
    table().put_back(*std::move(taken));
    return result_of_current_exception();
  }
  give_back(*taken, stream);
  return CUDA_SUCCESS;
}

std::optional<served_block> find_served_block(CUdeviceptr inside) noexcept {
  return this_process().serves ? table().find_live(inside) : std::nullopt;
}

void free_served_blocks(context_id ended) {
  for (entry const& each : table().take_all(ended)) give_back(each, stream_ref::none());
}

}  // namespace millpond::run
