#include "pools/engine/backing/page_haul.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace millpond::detail {

page_haul::page_haul(slow_call& call, address_space& space, site_claim const& claim)
    : call_{&call}, space_{&space}, claim_{&claim} {
  for (auto const& [part, origin] : claim.pieces()) {
    if (origin != &space.holes()) continue;
    gaps_.push_back({part->begin, part->end()});
    lacking_ += part->size;
  }
}

page_haul::~page_haul() {
  int const device = call_->pool().device;
  for (auto const& each : mapped_) {
    attempt({.retry = true}, [&] { active_driver().unmap(device, each.first, each.second.size); });
  }
  for (page_handle const page : created_) {
    attempt({.retry = true}, [&] { active_driver().release_page(device, page); });
  }
  for (auto const& [part, origin] : donors_) origin->add(*part);
}

void page_haul::place(byte_range& gap, address_space::mapping page) {
  placed_.emplace(gap.begin, page);
  gap.begin += page.size;
  lacking_ -= page.size;
}

void page_haul::carry(address_space::page_run pages, address shift) {
  address const first = pages.front().first + shift;
  gaps_.push_back({first, std::exchange(gaps_.front().end, first)});
  for (auto const& each : pages) place(gaps_.back(), each.second);
}

void page_haul::create(std::size_t most_bytes, std::size_t largest) {
  pool_state const& pool = call_->pool();
  most_bytes =
      align_down(std::min(most_bytes, pool.room_under_cap() - created_bytes_), space_->grain());
  for (byte_range& gap : gaps_) {
    while (std::size_t const size = std::bit_floor(std::min({gap.size(), most_bytes, largest}))) {
      if (created_.size() == created_.capacity()) created_.reserve((2 * created_.size()) + 1);
      auto const page = active_driver().create_page(pool.device, size);
      if (!page) return;
      created_.push_back(*page);
      created_bytes_ += size;
      most_bytes -= size;
      place(gap, {*page, size});
    }
  }
}

void page_haul::take_idle(unsigned zone, std::size_t most_pages, std::size_t left) {
  auto const is_done = [&] { return moved() >= most_pages || lacking_ <= left; };
  if (!is_done()) take_idle_from(call_->pool().common, zone, most_pages, left);
  // A graph's nodes name the addresses in its branches, so those pages stay where they are.
  if (is_done() || call_->own_lane() == nullptr) return;
  if (call_->own_lane()->stream().has_stream() && !call_->waitable_stream()) return;
  std::size_t const before = moved();
  take_idle_from(call_->own(), zone, most_pages, left);
  is_behind_stream_ = is_behind_stream_ || moved() != before;
}

void page_haul::take_idle_from(free_ranges& set, unsigned zone, std::size_t most_pages,
                               std::size_t left) {
  space_->visit_idle_pages(set, zone, [&](range& idle, address at, address_space::mapping page) {
    auto const gap =
        std::ranges::find_if(gaps_, [&](byte_range each) { return each.size() >= page.size; });
    if (gap == gaps_.end()) return true;
    call_->restock();
    place(*gap, page);
    site_claim::piece& donor = donors_.emplace_back();  // first, as it may throw
    donor = {&set.carve(idle, at, page.size), &set};
    return moved() < most_pages && lacking_ > left;
  });
}

void page_haul::map() {
  int const device = call_->pool().device;
  while (!placed_.empty()) {
    auto const& [at, page] = *placed_.begin();
    active_driver().map(device, at, page.size, page.handle);
    mapped_.insert(placed_.extract(placed_.begin()));
  }
  for (auto const& [part, origin] : claim_->pieces()) {
    if (origin == &space_->holes()) active_driver().grant_access(device, part->begin, part->size);
  }
}

address_space::retirement& page_haul::commit(fence last_use) {
  address_space::retirement& old = space_->open_retirement(std::move(last_use));
  space_->add_pages(mapped_);
  for (site_claim::piece const& donor : donors_) space_->retire(*donor.part, old);
  call_->pool().add_reserved(created_bytes_);
  created_.clear();
  donors_.clear();
  return old;
}

}  // namespace millpond::detail
