#include "pools/engine/backing/address_space.hpp"

#include "placement/invariant.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

/// Addresses cost nothing, and extra ones let holes merge before they are needed.
constexpr std::size_t addresses_per_byte = 2;

}  // namespace

address_space::address_space(central_heap& heap, std::size_t limit)
    : heap_{&heap},
      limit_{limit},
      grain_{active_driver().properties(heap.device()).page_granularity},
      holes_{central_heap::hole_tag, heap.records()} {}

address_space::~address_space() {
  driver& device = active_driver();
  constexpr on_failure insist{.report = "giving a pool's memory back", .retry = true};
  for (auto const& entry : pages_) {
    mapping const& page = entry.second;
    attempt(insist, [&] { device.unmap(heap_->device(), entry.first, page.size); });
    if (page.is_current)
      attempt(insist, [&] { device.release_page(heap_->device(), page.handle); });
  }
  for (region const& each : regions_) {
    attempt(insist, [&] { device.free_addresses(heap_->device(), each.first->begin, each.size); });
  }
}

bool address_space::add_region(block_shape const& shape) {
  regions_.reserve(regions_.size() + 1);
  heap_->records().reserve(2);
  std::size_t const alignment = std::max(shape.alignment, grain_);
  std::optional<address> begin;
  std::size_t size = 0;
  // A process may have a limit on its addresses, as under valgrind or ulimit.
  for (std::size_t liked = addresses_per_byte * limit_; !begin; liked /= 2) {
    size = align_up(std::max(shape.size, liked), alignment);
    begin = active_driver().reserve_addresses(heap_->device(), size, alignment);
    if (!begin && liked <= shape.size) return false;
  }
  range& whole = heap_->records().make_region(*begin, size, shape.zone);
  regions_.push_back({&whole, size});
  holes_.add(whole);
  return true;
}

address_space::page_run address_space::pages_in(range const& around) const noexcept {
  auto const first = pages_.lower_bound(around.begin);
  auto last = pages_.lower_bound(around.end());
  if (last != first && std::prev(last)->first + std::prev(last)->second.size > around.end()) --last;
  return {first, last};
}

std::vector<range*> address_space::page_sized_ranges(free_ranges const& set, unsigned zone) const {
  std::vector<range*> found;
  size_bins const& bins = set.in_zone(zone);
  for (range* each = bins.first_from(size_bins::bin_of(grain_)); each != nullptr;
       each = bins.next_after(*each)) {
    found.push_back(each);
  }
  return found;
}

void address_space::retire(retirement old) noexcept {
  range_list const& ranges = old.mapped().memory;
  if (ranges.empty()) return;
  for (range const* each = ranges.first(); each != nullptr; each = each->next) {
    for (auto page = pages_.lower_bound(each->begin);
         page != pages_.end() && page->first < each->end(); ++page) {
      page->second.is_current = false;
    }
  }
  old.mapped().bytes = ranges.bytes();
  retired_.defer(std::move(old));
}

void address_space::collect_retired() {
  retired_.poll();
  while (retirement safe = retired_.collect()) {
    range_list& ranges = safe.mapped().memory;
    absl::Cleanup const keep_the_rest = [&] { retire(std::move(safe)); };
    while (range const* const old = ranges.first()) {
      // Some may be gone, by a call that failed later.
      for (auto page = pages_.lower_bound(old->begin);
           page != pages_.end() && page->first < old->end(); page = pages_.erase(page)) {
        active_driver().unmap(heap_->device(), page->first, page->second.size);
      }
      holes_.add(*ranges.pop());
    }
  }
}

std::size_t address_space::idle_page_bytes(free_ranges const& set, std::size_t enough) {
  std::size_t found = 0;
  for (unsigned zone = 0; zone < zone_count && found < enough; ++zone) {
    visit_idle_pages(set, zone, [&](range&, address, mapping page) {
      found += page.size;
      return found < enough;
    });
  }
  return found;
}

std::size_t address_space::release_pages(unsigned zone, std::size_t wanted) {
  std::size_t released = 0;
  visit_idle_pages(heap_->free_list(), zone,
                   [&](range& idle, address at, mapping page) MILLPOND_HEAP_LOCKED {
                     heap_->records().reserve(free_ranges::records_per_carve);
                     retirement gone = retired_.make_ticket();
                     // The driver frees the page once it is unmapped as well, which
                     // `collect_retired` sees to.
                     active_driver().release_page(heap_->device(), page.handle);
                     heap_->remove_reserved(page.size);
                     gone.mapped().memory.push(heap_->free_list().carve(idle, at, page.size));
                     retire(std::move(gone));
                     collect_retired();
                     released += page.size;
                     return released < wanted;
                   });
  return released;
}

void address_space::check_open() const {
  if (is_closed_) throw std::logic_error{"the pool's memory is asleep: wake it first"};
}

void address_space::lend_pages() noexcept {
  for (auto page = pages_.begin(); page != pages_.end();) {
    auto const looked_at = page++;
    if (looked_at->second.is_current) lent_.insert(pages_.extract(looked_at));
  }
}

void address_space::drop_idle_lent_pages() {
  pages_.swap(lent_);
  absl::Cleanup const swap_back = [this] { pages_.swap(lent_); };
  for (unsigned zone = 0; zone < zone_count; ++zone) {
    visit_idle_pages(heap_->free_list(), zone,
                     [&](range& idle, address at, mapping page) MILLPOND_HEAP_LOCKED {
                       heap_->records().reserve(free_ranges::records_per_carve);
                       holes_.add(heap_->free_list().carve(idle, at, page.size));
                       pages_.erase(at);
                       heap_->drop_asleep(page.size);
                       return true;
                     });
  }
}

void address_space::reopen() noexcept {
  pages_.merge(lent_);
  is_closed_ = false;
}

void address_space::validate() const {
  holes_.validate();
  std::size_t current = 0;
  std::size_t addresses = 0;
  for (region const& each : regions_) {
    validate_region(*each.first, each.size);
    addresses += each.size;
    for (range const* part = each.first; part->after != nullptr; part = part->after) {
      if (!holes_.holds(*part)) continue;
      require(is_aligned(part->begin | part->size, grain_), "a hole is whole grains");
      require(pages_.lower_bound(part->begin) == pages_.lower_bound(part->end()),
              "a hole has no page");
    }
  }
  for (auto const& [at, page] : pages_) current += page.is_current ? page.size : 0;
  for (auto const& [at, page] : lent_) current += page.size;
  addresses -= retired_.fenced_bytes() + retired_.unfenced_bytes();
  require(current == heap_->reserved(), "the pages add up to the reserved bytes");
  require(addresses - holes_.bytes() == current, "each address is a hole, retired or mapped");
}

}  // namespace millpond::detail
