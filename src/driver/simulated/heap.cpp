#include "driver/simulated/heap.hpp"

#include <millpond/core/units.hpp>

#include <absl/strings/str_format.h>

#include <bit>

namespace millpond::detail::simulated {
namespace {

std::size_t slot_size_for(std::size_t bytes) {
  constexpr std::size_t smallest = 512;
  return bytes > page_granularity / 2 ? align_up(bytes, page_granularity)
                                      : std::bit_ceil(std::max(bytes, smallest));
}

}  // namespace

void* heap::allocate(int device, memory_kind kind, std::size_t bytes, device_set open_to) {
  if (bytes == 0) faults_.raise(error::invalid_value, "an allocation of no bytes");
  int const owner =
      kind == memory_kind::device || kind == memory_kind::pooled ? device : physical_memory::host;
  if (bytes > pages_.capacity(owner)) return nullptr;
  slot_class const slots{owner, kind, slot_size_for(bytes)};
  if (!slabs_with_room_.contains(slots) && !add_slab(slots)) return nullptr;

  auto& with_room = slabs_with_room_.at(slots);
  address const begin = *with_room.begin();
  slab& chosen = slabs_.at(begin);
  address const block = chosen.vacant.back();
  addresses_.add({block, bytes, chosen.page + (block - begin), device, kind, open_to});
  chosen.vacant.pop_back();
  if (chosen.vacant.empty()) with_room.erase(begin);
  if (with_room.empty()) slabs_with_room_.erase(slots);
  ++block_count_;
  return pointer_to(block);
}

byte_range heap::free(void* block, memory_kind kind) {
  region const* const found = addresses_.find(address_of(block));
  if (found == nullptr || found->begin != address_of(block) || found->kind != kind) {
    faults_.raise(error::invalid_value,
                  absl::StrFormat("free of %p, where no such allocation starts", block));
  }
  byte_range const physical = found->physical_range(found->begin, found->end());
  addresses_.remove(*found);
  --block_count_;

  auto& [begin, home] = *std::prev(slabs_.upper_bound(address_of(block)));
  home.vacant.push_back(address_of(block));
  auto& with_room = slabs_with_room_[home.slots];
  with_room.insert(begin);
  if (home.vacant.size() * std::get<std::size_t>(home.slots) == home.bytes) {
    with_room.erase(begin);
    if (with_room.empty()) slabs_with_room_.erase(home.slots);
    addresses_.free(begin, home.bytes);
    pages_.release(home.page);
    slabs_.erase(address{begin});
  }
  return physical;
}

bool heap::add_slab(slot_class slots) {
  auto const [owner, kind, slot_size] = slots;
  std::size_t const bytes = std::max(slot_size, page_granularity);
  std::optional<page_handle> const page = pages_.create(owner, bytes);
  if (!page) return false;
  std::optional<address> const begin = addresses_.reserve(bytes, page_granularity);
  if (begin) {
    pages_.map(*page, *begin);
    slab& added = slabs_.emplace(*begin, slab{slots, *page, bytes}).first->second;
    for (std::size_t left = bytes; left != 0; left -= slot_size) {
      added.vacant.push_back(*begin + left - slot_size);
    }
    slabs_with_room_[slots].insert(*begin);
  }
  pages_.release(*page);
  return begin.has_value();
}

}  // namespace millpond::detail::simulated
