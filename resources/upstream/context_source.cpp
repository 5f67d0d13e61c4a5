#include "upstream/context_source.hpp"

#include "core/immortal.hpp"
#include "driver/resets.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace millpond::detail {
namespace {

struct origin {
  void* allocation;
  generation_stamp made;
};
using origin_table = std::map<address, origin>;

struct blocks_in_use {
  std::mutex mutex;
  origin_table origins;
};

/// Enters `node` at the first of `first`, `first + step` and so on up to `last` that is not taken.
std::optional<address> enter(origin_table::node_type& node, address first, address last,
                             std::size_t step) noexcept {
  auto& used = immortal<blocks_in_use>();
  std::scoped_lock const lock{used.mutex};
  for (address at = first; at <= last; at += step) {
    if (used.origins.contains(at)) continue;
    node.key() = at;
    used.origins.insert(std::move(node));
    return at;
  }
  return std::nullopt;
}

}  // namespace

std::optional<extent> context_source::obtain(std::size_t bytes, std::size_t alignment) {
  static_cast<void>(immortal<blocks_in_use>());  // while failing loses nothing
  origin_table staging;
  auto node = staging.extract(staging.emplace(0, origin{nullptr, generation_stamp{device_}}).first);
  std::size_t const step = std::max(alignment, default_alignment);
  for (std::size_t slack = 0;; slack = (2 * slack) + step) {
    std::optional<extent> const memory = obtain_padded(
        bytes + slack, alignment, [this](std::size_t size) { return allocate(size); });
    if (!memory) return std::nullopt;
    node.mapped().allocation = pointer_to(memory->begin);
    address const first = align_up(memory->begin, alignment);
    if (auto const begin = enter(node, first, first + slack, step)) {
      return extent{*begin, memory->bytes};
    }
    free(pointer_to(memory->begin));
  }
}

void context_source::release(extent& memory) {
  auto& used = immortal<blocks_in_use>();
  std::unique_lock lock{used.mutex};
  // Taken out first, since another thread may be given the address as soon as it is freed.
  auto node = used.origins.extract(memory.begin);
  lock.unlock();
  absl::Cleanup put_back = [&] {
    lock.lock();
    used.origins.insert(std::move(node));
  };
  auto const& [allocation, made] = node.mapped();
  made.is_over() ? free_after_reset(allocation, memory.bytes) : free(allocation);
  std::move(put_back).Cancel();
}

}  // namespace millpond::detail
