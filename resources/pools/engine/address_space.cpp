#include "pools/engine/address_space.hpp"

#include "core/reporting.hpp"
#include "placement/invariant.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace millpond::detail {
namespace {

/// Up to this size a page costs the same to map whatever its size, and copies cross fewer of them.
constexpr std::size_t largest_page = 32_MiB;
/// Each gap between large blocks can waste a page, so a pool with a low cap has smaller pages.
constexpr std::size_t fewest_pages = 512;
/// Addresses cost nothing, and spare ones let holes merge before they are needed.
constexpr std::size_t addresses_per_byte = 2;

}  // namespace

address_space::address_space(pool_state& pool, std::size_t limit)
    : pool_{&pool}, limit_{limit}, holes_{pool_state::hole_tag, pool.records} {
  page_sizes_.fill(active_driver().properties(pool.device).page_granularity);
  fit_pages_to_cap();
}

void address_space::fit_pages_to_cap() {
  auto const is_large = [](region const& each) { return each.first->zone == large_zone; };
  auto const has_large_pages = [&](region const& each) {
    return is_large(each) && (!holes_.holds(*each.first) || each.first->size != each.size);
  };
  if (std::ranges::any_of(regions_, has_large_pages)) return;
  // Their bounds suit the old size.
  for (auto each = regions_.begin(); each != regions_.end();) {
    if (!is_large(*each)) {
      ++each;
      continue;
    }
    active_driver().free_addresses(pool_->device, each->first->begin, each->size);
    holes_.remove(*each->first);
    pool_->records.drop_region(*each->first);
    each = regions_.erase(each);
  }
  std::size_t const most = std::min(limit_, pool_->cap.value_or(limit_));
  page_sizes_[large_zone] = std::max(page_sizes_[small_zone],
                                     std::min(std::bit_floor(most / fewest_pages), largest_page));
}

address_space::~address_space() {
  driver& device = active_driver();
  auto const attempt = [](auto call) {
    if (!succeeds(call)) report_if_throws("giving a pool's memory back", call);
  };
  for (region const& each : regions_) {
    address const begin = each.first->begin;
    std::size_t const size = page_size(each.first->zone);
    for (auto const& entry : pages_) {
      if (entry.first - begin >= each.size) continue;
      attempt([&] { device.unmap(pool_->device, entry.first, size); });
      if (entry.second.is_current) {
        attempt([&] { device.release_page(pool_->device, entry.second.handle); });
      }
    }
    attempt([&] { device.free_addresses(pool_->device, begin, each.size); });
  }
}

bool address_space::add_region(block_shape const& shape) {
  regions_.reserve(regions_.size() + 1);
  pool_->records.reserve(2);
  std::size_t const alignment = std::max(shape.alignment, page_size(shape.zone));
  std::optional<address> begin;
  std::size_t size = 0;
  // A process may have a limit on its addresses, as under valgrind or ulimit.
  for (std::size_t liked = addresses_per_byte * limit_; !begin; liked /= 2) {
    size = align_up(std::max(shape.size, liked), alignment);
    begin = active_driver().reserve_addresses(pool_->device, size, alignment);
    if (!begin && liked <= shape.size) return false;
  }
  range& whole = pool_->records.make_region(*begin, size, shape.zone);
  regions_.push_back({&whole, size});
  holes_.add(whole);
  return true;
}

address_space::retirement& address_space::open_retirement(fence last_use) {
  return retired_.emplace_back(retirement{{}, std::move(last_use)});
}

void address_space::retire(range& old, retirement& with) noexcept {
  for (address at = old.begin; at < old.end(); at += page_size(old.zone)) {
    pages_.find(at)->second.is_current = false;
  }
  with.ranges.push(old);
}

void address_space::collect_retired() {
  retired_.remove_if([&](retirement& each) {
    if (!each.last_use.has_passed()) return false;
    while (range const* const old = each.ranges.first()) {
      std::size_t const size = page_size(old->zone);
      for (address at = old->begin; at < old->end(); at += size) {
        if (!pages_.contains(at)) continue;  // done before a call that failed
        active_driver().unmap(pool_->device, at, size);
        pages_.erase(at);
      }
      holes_.add(*each.ranges.pop());
    }
    return true;
  });
}

range* address_space::release_last_page(range& idle) {
  std::size_t const size = page_size(idle.zone);
  address const at = page_span{idle, size}.end - size;
  range* const below = at != idle.begin ? &idle : nullptr;
  pool_->records.reserve(free_ranges::records_per_carve);
  retirement& released = open_retirement({});
  // The driver frees the page once it is unmapped as well, which `collect_retired` sees to.
  active_driver().release_page(pool_->device, page_at(at));
  pool_->reserved -= size;
  retire(pool_->common.carve(idle, at, size), released);
  collect_retired();
  return below;
}

void address_space::validate() const {
  holes_.validate();
  std::size_t current = 0;
  std::size_t addresses = 0;
  for (region const& each : regions_) {
    validate_region(*each.first, each.size);
    addresses += each.size;
    std::size_t const size = page_size(each.first->zone);
    for (auto const& [at, page] : pages_) {
      if (page.is_current && at - each.first->begin < each.size) current += size;
    }
    for (range const* part = each.first; part->after != nullptr; part = part->after) {
      if (!holes_.holds(*part)) continue;
      require(is_aligned(part->begin | part->size, size), "a hole is whole pages");
      require(!pages_.contains(part->begin), "a hole has no page");
    }
  }
  for (retirement const& each : retired_) addresses -= each.ranges.bytes();
  require(current == pool_->reserved, "the pages add up to the reserved bytes");
  require(addresses - holes_.bytes() == current, "each address is a hole, retired or mapped");
}

std::vector<range*> ranges_with_pages(free_ranges const& set, unsigned zone, std::size_t page_size,
                                      std::size_t bytes) {
  std::vector<range*> found;
  size_bins const& bins = set.in_zone(zone);
  range* each = bins.first_from(size_bins::bin_of(page_size));
  for (std::size_t total = 0; each != nullptr && total < bytes; each = bins.next_after(*each)) {
    std::size_t const whole = page_span{*each, page_size}.bytes();
    if (whole != 0) found.push_back(each);
    total += whole;
  }
  return found;
}

}  // namespace millpond::detail
