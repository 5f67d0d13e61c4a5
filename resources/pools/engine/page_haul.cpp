#include "pools/engine/page_haul.hpp"

#include "core/reporting.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {

page_haul::page_haul(slow_call& call, address_space& space, unsigned zone, std::size_t needed)
    : call_{&call},
      space_{&space},
      zone_{zone},
      page_size_{space.page_size(zone)},
      needed_{needed} {
  pages_.reserve(needed);
  created_.reserve(needed);
}

page_haul::~page_haul() {
  int const device = call_->pool().device;
  for (auto const& each : mapped_) {
    succeeds([&] { active_driver().unmap(device, each.first, page_size_); });
  }
  for (page_handle const page : created_) {
    succeeds([&] { active_driver().release_page(device, page); });
  }
  for (auto const& [part, origin] : donors_) origin->add(*part);
}

void page_haul::create(std::size_t most) {
  pool_state const& pool = call_->pool();
  most = std::min({most, lacking(), (pool.room_under_cap() / page_size_) - created()});
  for (; most > 0; --most) {
    auto const page = active_driver().create_page(pool.device, page_size_);
    if (!page) return;
    created_.push_back(*page);
    pages_.push_back(*page);
  }
}

void page_haul::take_idle(std::size_t most) {
  most = std::min(most, lacking());
  take_idle_from(call_->pool().common, most);
  // A graph's nodes name the addresses in its branches, so those pages stay where they are.
  if (most == 0 || call_->own_lane() == nullptr) return;
  if (call_->own_lane()->stream().has_stream() && !call_->waitable_stream()) return;
  std::size_t const before = most;
  take_idle_from(call_->own(), most);
  is_behind_stream_ = is_behind_stream_ || most != before;
}

void page_haul::take_idle_from(free_ranges& set, std::size_t& most) {
  std::vector<range*> const sources = ranges_with_pages(set, zone_, page_size_, most * page_size_);
  donors_.reserve(donors_.size() + sources.size());
  for (range* const source : sources) {
    page_span const whole{*source, page_size_};
    std::size_t const bytes = std::min(whole.bytes(), most * page_size_);
    call_->restock();
    donors_.push_back({&set.carve(*source, whole.end - bytes, bytes), &set});
    for (address at = whole.end - bytes; at < whole.end; at += page_size_) {
      pages_.push_back(space_->page_at(at));
    }
    most -= bytes / page_size_;
  }
}

void page_haul::map(site_claim const& claim, page_span const* carried, address carried_to) {
  driver& device = active_driver();
  std::size_t const carried_bytes = carried != nullptr ? carried->bytes() : 0;
  auto next_page = pages_.begin();
  for (auto const& [part, origin] : claim.pieces()) {
    if (origin != &space_->holes()) continue;
    for (address at = part->begin; at < part->end(); at += page_size_) {
      page_handle const page = at - carried_to < carried_bytes
                                   ? space_->page_at(carried->begin + (at - carried_to))
                                   : *next_page++;
      address_space::page_table entry{{at, {page}}};
      device.map(call_->pool().device, at, page_size_, page);
      mapped_.merge(entry);
    }
    device.grant_access(call_->pool().device, part->begin, part->size);
  }
}

address_space::retirement& page_haul::commit(fence last_use) {
  address_space::retirement& old = space_->open_retirement(std::move(last_use));
  space_->add_pages(mapped_);
  for (site_claim::piece const& donor : donors_) space_->retire(*donor.part, old);
  call_->pool().add_reserved(created() * page_size_);
  created_.clear();
  donors_.clear();
  return old;
}

}  // namespace millpond::detail
