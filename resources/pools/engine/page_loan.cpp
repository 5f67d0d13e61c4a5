#include "pools/engine/page_loan.hpp"

#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/requester.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <limits>

namespace millpond::detail {
namespace {

/// Copying this much takes about as long as starting another copy.
constexpr std::size_t narrow_gap = 128_KiB;

std::vector<byte_range> wide_ranges_in_order(free_ranges const& set) {
  std::vector<byte_range> found;
  for (unsigned zone = 0; zone < zone_count; ++zone) {
    set.in_zone(zone).visit_largest_first([&](range const& idle) {
      if (idle.size > narrow_gap) found.push_back({idle.begin, idle.end()});
      return true;
    });
  }
  std::ranges::sort(found, {}, &byte_range::begin);
  return found;
}

}  // namespace

page_loan::page_loan(central_heap& heap, address_space& space, device_set others)
    : heap_{&heap}, space_{&space} {
  requester call{heap, stream_ref::none(), no_stream_id};
  space.close();
  absl::Cleanup undo = [&space] { space.reopen(); };
  heap.flush_all(flush_depth::unfenced, call.cache(), true);
  others.add(heap.devices());
  dependencies pending = heap.deferred().pending_work(true);
  pending.add_unfenced(others);
  call.unlocked([&] { pending.wait(); });
  heap.collect();
  space.collect_retired();
  for (unsigned zone = 0; zone < zone_count; ++zone) {
    space.release_pages(zone, std::numeric_limits<std::size_t>::max());
  }
  space.lend_pages();
  list_pages();
  std::move(undo).Cancel();
}

page_loan::~page_loan() {
  heap_guard const lock{*heap_};
  if (!is_resident_) {
    space_->lent_pages().clear();  // the engine is about to end
    return;
  }
  for (lent_page const& each : pages_) space_->lent_pages().at(each.at.begin).handle = each.handle;
  space_->reopen();
}

bool page_loan::set_resident(bool is_resident) noexcept {
  heap_guard const lock{*heap_};
  if (is_resident && heap_->asleep() > heap_->room_under_cap()) return false;
  heap_->set_asleep(is_resident ? 0 : heap_->reserved());
  is_resident_ = is_resident;
  return true;
}

void page_loan::drop_freed() {
  heap_guard const lock{*heap_};
  absl::Cleanup const forget = [this] {
    std::erase_if(pages_, [this](lent_page const& each) {
      return !space_->lent_pages().contains(each.at.begin);
    });
  };
  space_->drop_idle_lent_pages();
  list_pages();
}

void page_loan::list_pages() {
  std::vector<byte_range> const idle = wide_ranges_in_order(heap_->free_list());
  std::vector<lent_page> listed;
  for (auto const& [begin, page] : space_->lent_pages()) {
    lent_page& added = listed.emplace_back(lent_page{{begin, begin + page.size}, page.handle, {}});
    address next = begin;
    for (auto gap = std::ranges::upper_bound(idle, begin, {}, &byte_range::end);
         gap != idle.end() && gap->begin < added.at.end; next = gap++->end) {
      if (next < gap->begin) added.used.push_back({next, gap->begin});
    }
    if (next < added.at.end) added.used.push_back({next, added.at.end});
  }
  pages_ = std::move(listed);
}

}  // namespace millpond::detail
