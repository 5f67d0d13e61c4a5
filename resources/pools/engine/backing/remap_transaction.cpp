#include "pools/engine/backing/remap_transaction.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <utility>

namespace millpond::detail {

remap_transaction::remap_transaction(requester& call, address_space& space,
                                     range_transaction& ranges)
    : call_{&call}, space_{&space}, ranges_{&ranges} {
  for (auto const& [part, origin] : ranges.pieces()) {
    if (origin != &space.holes()) continue;
    gaps_.push_back({part->begin, part->end()});
    lacking_ += part->size;
  }
}

remap_transaction::~remap_transaction() {
  int const device = call_->heap().device();
  for (auto const& each : mapped_) {
    attempt({.retry = true}, [&] { active_driver().unmap(device, each.first, each.second.size); });
  }
  for (page_handle const page : created_) {
    attempt({.retry = true}, [&] { active_driver().release_page(device, page); });
  }
  for (auto const& [part, origin] : donors_) origin->add(*part);
}

std::size_t remap_transaction::room_in(byte_range const& gap) const noexcept {
  bool const is_last =
      lacking_ != 0 && gap.size() == lacking_ && gap.end == ranges_->pieces().back().part->end();
  return gap.size() + (is_last ? ranges_->room_after() : 0);
}

void remap_transaction::place(byte_range& gap, address_space::mapping page) {
  if (page.size > gap.size()) {
    std::size_t const beyond = page.size - gap.size();
    ranges_->extend(beyond);
    gap.end += beyond;
    lacking_ += beyond;
  }
  placed_.emplace(gap.begin, page);
  gap.begin += page.size;
  lacking_ -= page.size;
}

void remap_transaction::carry(address_space::page_run pages, address shift) {
  address const first = pages.front().first + shift;
  gaps_.push_back({first, std::exchange(gaps_.front().end, first)});
  for (auto const& each : pages) place(gaps_.back(), each.second);
}

void remap_transaction::create(std::size_t most_bytes, page_sizes const& sizes) {
  central_heap const& heap = call_->heap();
  most_bytes =
      align_down(std::min(most_bytes, heap.room_under_cap() - created_bytes_), space_->grain());
  for (byte_range& gap : gaps_) {
    while (gap.size() != 0 && most_bytes != 0) {
      std::size_t const size =
          std::min({std::clamp(gap.size(), sizes.least, sizes.most), room_in(gap), most_bytes});
      if (created_.size() == created_.capacity()) created_.reserve((2 * created_.size()) + 1);
      auto const page = active_driver().create_page(heap.device(), size);
      if (!page) return;
      created_.push_back(*page);
      created_bytes_ += size;
      most_bytes -= size;
      place(gap, {*page, size});
    }
  }
}

void remap_transaction::take_idle(unsigned zone, std::size_t most_pages, std::size_t left) {
  auto const is_done = [&] { return moved() >= most_pages || lacking_ <= left; };
  if (!is_done()) take_idle_from(call_->heap().free_list(), zone, most_pages, left);
  // A graph's nodes name the addresses in its capture's caches, so those pages stay where they are.
  if (is_done() || call_->cache() == nullptr) return;
  if (call_->keeps_frees() ? !space_->has_room_to_retire()
                           : call_->cache()->id() != no_stream_id && !call_->usable_stream()) {
    return;
  }
  std::size_t const before = moved();
  take_idle_from(call_->own(), zone, most_pages, left);
  is_behind_stream_ = is_behind_stream_ || moved() != before;
}

void remap_transaction::take_idle_from(free_ranges& set, unsigned zone, std::size_t most_pages,
                                       std::size_t left) {
  space_->visit_idle_pages(
      set, zone, [&](range& idle, address at, address_space::mapping page) MILLPOND_HEAP_LOCKED {
        // A large page would bring the other zone far more than it lacks.
        bool const may_overshoot = zone == ranges_->pieces().back().part->zone;
        auto const gap = std::ranges::find_if(gaps_, [&](byte_range const& each) {
          return page.size <= (may_overshoot ? room_in(each) : each.size());
        });
        if (gap == gaps_.end()) {
          passed_over_a_page_ = true;
          return true;
        }
        call_->restock();
        place(*gap, page);
        range_transaction::piece& donor = donors_.emplace_back();  // first, as it may throw
        donor = {&set.carve(idle, at, page.size), &set};
        return moved() < most_pages && lacking_ > left;
      });
}

void remap_transaction::map() {
  int const device = call_->heap().device();
  while (!placed_.empty()) {
    auto const& [at, page] = *placed_.begin();
    active_driver().map(device, at, page.size, page.handle);
    mapped_.insert(placed_.extract(placed_.begin()));
  }
  for (auto const& [part, origin] : ranges_->pieces()) {
    if (origin == &space_->holes()) active_driver().grant_access(device, part->begin, part->size);
  }
}

void remap_transaction::commit(fence last_use, range* carried) noexcept {
  auto& [old, bytes, behind] = old_addresses_.mapped();
  // One fence needs no host memory.
  behind.add_fence(call_->cache() != nullptr ? call_->cache()->id() : 0, std::move(last_use));
  if (call_->keeps_frees() && (is_behind_stream_ || carried != nullptr)) {
    behind.add_unfenced(device_set::of(call_->heap().device()));
  }
  for (range_transaction::piece const& donor : donors_) old.push(*donor.part);
  if (carried != nullptr) old.push(*carried);
  space_->add_pages(mapped_);
  space_->retire(std::move(old_addresses_));
  call_->heap().add_reserved(created_bytes_);
  created_.clear();
  donors_.clear();
}

}  // namespace millpond::detail
