#include "driver/transfers.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/backing/page_placement.hpp"
#include "pools/engine/backing/remap_transaction.hpp"
#include "pools/engine/policy.hpp"
#include "pools/engine/range_transaction.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace millpond::detail {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
/// From this size up, the device is asked first, so that a hopeless request creates no pages.
constexpr std::size_t worth_asking_the_device = 256_MiB;

class page_backing final : public backing {
 public:
  explicit page_backing(central_heap& heap) MILLPOND_HEAP_LOCKED
      : heap_{&heap},
        limit_{std::min(heap.budget()->max_size.value_or(unlimited),
                        active_driver().properties(heap.device()).total_memory)},
        space_{heap, limit_} {}

  [[nodiscard]] std::size_t large_block_size() const noexcept override {
    return space_.grain() / 2;
  }
  [[nodiscard]] std::size_t growth_step() const noexcept override { return space_.grain(); }
  [[nodiscard]] std::size_t headroom() const override MILLPOND_HEAP_LOCKED {
    std::size_t const room = heap_->room_under_cap();
    // An integrated device can give more than it calls free, so only a refusal tells.
    return std::min(room, active_driver().properties(heap_->device()).is_integrated
                              ? limit_ - std::min(limit_, heap_->reserved())
                              : active_driver().free_memory(heap_->device()));
  }
  [[nodiscard]] address_space* space() noexcept override { return &space_; }
  [[nodiscard]] bool can_move_pages() const noexcept override { return true; }
  [[nodiscard]] bool can_extend(requester& call,
                                demand const& wanted) override MILLPOND_HEAP_LOCKED {
    space_.collect_retired();
    return find_page_placement(call, space_, wanted, space_.grain(), pressure::relaxed).has_value();
  }
  void validate() const override MILLPOND_HEAP_LOCKED { space_.validate(); }

  range* supply(requester& call, demand const& wanted,
                pressure level) override MILLPOND_HEAP_LOCKED {
    space_.check_open();
    if (wanted.shape.size > limit_) return nullptr;
    space_.collect_retired();
    if (wanted.carries != nullptr && space_.pages_in(*wanted.carries).empty()) return nullptr;
    std::size_t const grain = space_.grain();
    page_sizes sizes = sizes_for(wanted, level);
    // A framework's call takes microseconds anyway, and small pages leave less beside each gap.
    if (call.keeps_frees()) sizes.largest = sizes.step;
    if (range* const built = build(call, wanted, sizes, level)) return built;
    if (level == pressure::relaxed || wanted.shape.zone == small_zone) return nullptr;
    // What is left may be too little for a whole step, or lie beside the small blocks.
    page_sizes const exact{grain, sizes.largest};
    if (range* const built = sizes.step != grain ? build(call, wanted, exact, level) : nullptr) {
      return built;
    }
    if (wanted.follows != nullptr || wanted.carries != nullptr) return nullptr;
    return build(call, {{wanted.shape.size, wanted.shape.alignment, small_zone}}, {grain, grain},
                 level);
  }

  void release_idle(requester& /*call*/) override MILLPOND_HEAP_LOCKED {
    space_.collect_retired();
    for (unsigned zone = 0; zone < zone_count; ++zone) space_.release_pages(zone, unlimited);
  }

 private:
  /// Others may use most of the device. Asking costs a tenth of a page, so it is done only where
  /// the answer may matter.
  page_sizes sizes_for(demand const& wanted, pressure level) MILLPOND_HEAP_LOCKED {
    if (heap_->reserved() >= share_of_device_ / 2 || level == pressure::shortage ||
        wanted.new_bytes() >= worth_asking_the_device) {
      share_of_device_ = heap_->reserved() + active_driver().free_memory(heap_->device());
    }
    std::size_t const limit = std::min(share_of_device_, heap_->cap().value_or(limit_));
    return page_sizes::choose(wanted.shape, space_.grain(), limit,
                              limit - std::min(limit, heap_->reserved()));
  }

  range* build(requester& call, demand const& wanted, page_sizes const& sizes,
               pressure level) MILLPOND_HEAP_LOCKED {
    std::optional<placement> const where =
        find_page_placement(call, space_, wanted, sizes.step, level);
    if (!where) return nullptr;

    range_transaction ranges{call, *where, wanted.shape.size, space_.holes_by(sizes.step)};
    remap_transaction remap{call, space_, ranges};
    if (wanted.carries != nullptr) {
      remap.carry(space_.pages_in(*wanted.carries), where->begin - wanted.carries->begin);
    }
    level == pressure::relaxed ? gather_within_budget(remap, wanted, sizes)
                               : gather_at_any_cost(call, remap, wanted.shape.zone, sizes);
    if (remap.lacking() != 0) return nullptr;

    bool const is_behind_stream = remap.is_behind_stream() || wanted.carries != nullptr;
    fence last_use;
    if (is_behind_stream && call.cache()->id() != no_stream_id && !call.keeps_frees()) {
      std::optional<device_stream> const stream = call.usable_stream();
      if (!stream) return nullptr;
      last_use = fence::after(*stream);
    }
    budget_.settle(remap.created(), level == pressure::relaxed ? remap.moved() : 0);
    try {
      if (wanted.carries != nullptr) {
        carry(call, *wanted.carries, where->begin, remap, last_use);
      } else {
        remap.map();
        remap.commit(last_use);
      }
    } catch (out_of_memory const&) {
      return nullptr;  // the device has no room for the mappings
    }
    // The rest of its last page would lead other streams in among a keeping stream's ranges.
    range& block =
        ranges.commit(is_behind_stream || call.keeps_frees() ? call.own() : heap_->free_list());
    if (is_behind_stream) call.note_inherited();
    return &block;
  }

  void gather_within_budget(remap_transaction& remap, demand const& wanted,
                            page_sizes const& sizes) MILLPOND_HEAP_LOCKED {
    auto const [pages_to_move, bytes_to_create] = budget_.plan_for(
        wanted.new_bytes(), heap_->reserved(), wanted.peak_live, heap_->counts().frees);
    remap.take_idle(wanted.shape.zone, pages_to_move, bytes_to_create);
    std::size_t const bytes = remap.lacking();
    std::size_t const room =
        bytes >= worth_asking_the_device ? headroom() : heap_->room_under_cap();
    if (bytes <= room) remap.create(bytes, sizes.largest);
  }

  void gather_at_any_cost(requester& call, remap_transaction& remap, unsigned zone,
                          page_sizes const& sizes) MILLPOND_HEAP_LOCKED {
    std::size_t const room = headroom();
    std::size_t found = room;
    for (free_ranges const* const set : {&heap_->free_list(), &call.own()}) {
      if (found < remap.lacking()) found += space_.idle_page_bytes(*set, remap.lacking() - found);
    }
    if (found < remap.lacking()) return;
    remap.create(align_down(room, sizes.step), sizes.largest);
    std::array const zones{zone, zone_count - 1 - zone};
    for (unsigned const each : zones) remap.take_idle(each, unlimited, 0);
    // The idle pages that remain are too large for the gaps.
    auto const release = [&](unsigned each) MILLPOND_HEAP_LOCKED {
      return space_.release_pages(each, remap.lacking()) != 0;
    };
    while (remap.lacking() != 0) {
      remap.create(headroom(), sizes.largest);
      if (remap.lacking() == 0 || std::ranges::none_of(zones, release)) return;
    }
  }

  /// Maps the whole pages of `old` at `to` and copies its ends, which share their pages with other
  /// blocks. Then the pages' old addresses retire, and the ends are freed.
  void carry(requester& call, range& old, address to, remap_transaction& remap,
             fence const& last_use) MILLPOND_HEAP_LOCKED {
    stream_cache& cache = *call.cache();
    cache.assume_locked();
    device_stream const stream = cache.owner().stream;
    address_space::page_run const pages = space_.pages_in(old);
    byte_range const whole{pages.front().first, pages.back().first + pages.back().second.size};
    call.restock();
    remap.map();

    absl::Cleanup wait_before_unmapping = [&] {
      attempt([&] { active_driver().synchronize(stream); });  // a fence would need host memory
    };
    for (auto const& [begin, end] : {std::pair{old.begin, whole.begin}, {whole.end, old.end()}}) {
      if (begin == end) continue;
      active<transfers>().copy(stream, pointer_to(to + (begin - old.begin)), pointer_to(begin),
                               end - begin);
    }
    std::move(wait_before_unmapping).Cancel();

    range* middle = &old;
    if (whole.end != old.end()) {
      cache.add_freed(split(old, whole.end - old.begin, heap_->records().take()), false);
    }
    if (whole.begin != old.begin) {
      middle = &split(old, whole.begin - old.begin, heap_->records().take());
      cache.add_freed(old, false);
    }
    remap.commit(last_use, middle);
  }

  central_heap* heap_;
  std::size_t limit_;
  std::size_t share_of_device_ = 0;  // reserved and free, when last asked
  address_space space_;
  move_budget budget_;
};

}  // namespace

std::unique_ptr<backing> make_page_backing(central_heap& heap) {
  heap_guard const lock{heap};
  return std::make_unique<page_backing>(heap);
}

}  // namespace millpond::detail
