#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/backing/carry_block.hpp"
#include "pools/engine/backing/page_placement.hpp"
#include "pools/engine/backing/remap_transaction.hpp"
#include "pools/engine/policy.hpp"
#include "pools/engine/range_transaction.hpp"

#include <millpond/core/errors.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <string>

namespace millpond::detail {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
/// The pool asks the device what is free at least once for so many new bytes, and so before a
/// hopeless request has created many pages.
constexpr std::size_t worth_asking_the_device = 256_MiB;

class page_backing final : public backing {
 public:
  explicit page_backing(central_heap& heap) MILLPOND_HEAP_LOCKED
      : heap_{&heap},
        limit_{std::min(heap.budget()->max_size.value_or(unlimited),
                        active_driver().properties(heap.device()).total_memory)},
        space_{heap, limit_} {}

  [[nodiscard]] std::size_t large_block_size() const noexcept override {
    return (space_.grain() / 2) + 1;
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
    return find_page_placement(call, space_, wanted, 1, false).has_value();
  }
  /// While the small zone is slight, it is better grown: a block in the other zone takes a slow
  /// call.
  [[nodiscard]] bool should_share_zones(demand const& wanted) const noexcept override
      MILLPOND_HEAP_LOCKED {
    std::size_t const slight =
        std::max(64_MiB * heap_->caches().all().size(), wanted.peak_live / 32);
    return space_.bytes_in(small_zone) > slight &&
           (is_wasteful(heap_->reserved(), wanted.new_bytes(), wanted.peak_live) ||
            heap_->budget()->crowds_device(wanted.new_bytes()));
  }
  /// While its zone is mostly in use, pages that go back only leave more gaps that cannot merge.
  [[nodiscard]] bool is_better_given_back(
      requester const& call, placement const& where) const noexcept override MILLPOND_HEAP_LOCKED {
    unsigned const zone = where.first->zone;
    std::size_t const idle =
        call.own().in_zone(zone).bytes() + heap_->free_list().in_zone(zone).bytes();
    address_space::page_run const pages = space_.pages_in(where.first->span());
    return idle > space_.bytes_in(zone) / 2 && !pages.empty() &&
           pages.front().first <= where.begin && pages.front().second.size >= large_page;
  }
  [[nodiscard]] std::string last_refusal() const override MILLPOND_HEAP_LOCKED {
    if (!lacks_addresses_) return {};
    return "the process has no addresses left to map memory at: see ulimit -v";
  }
  void validate() const override MILLPOND_HEAP_LOCKED { space_.validate(); }

  range* supply(requester& call, demand const& wanted,
                pressure level) override MILLPOND_HEAP_LOCKED {
    space_.check_open();
    lacks_addresses_ = false;
    if (wanted.shape.size > limit_) return nullptr;
    space_.collect_retired();
    if (wanted.carries != nullptr && space_.pages_in(wanted.carries->span()).empty()) {
      return nullptr;
    }
    page_facts const facts = facts_for(wanted, level);
    heap_->counts().quarantine_limit = quarantine_limit(facts);
    page_sizes sizes = page_sizes::choose(wanted.shape, facts);
    // A framework's call takes microseconds anyway, and small pages leave less beside each gap.
    if (call.keeps_frees()) sizes.most = std::max(sizes.least, std::min(sizes.most, 32_MiB));
    if (range* const built = build(call, wanted, sizes, level, search_limit_under(level))) {
      return built;
    }
    // The largest hole has room for idle pages of any size.
    if (level == pressure::relaxed) return build(call, wanted, sizes, level, 1);
    if (wanted.shape.zone == small_zone || wanted.follows != nullptr || wanted.carries != nullptr) {
      return nullptr;
    }
    // What is left may lie beside the small blocks.
    demand const beside{{wanted.shape.size, wanted.shape.alignment, small_zone}};
    sizes = page_sizes::choose(beside.shape, facts_for(beside, level));
    return build(call, beside, sizes, level, search_limit_under(level));
  }

  void release_idle(requester& call) override MILLPOND_HEAP_LOCKED {
    release_at_least(call, unlimited);
  }
  void release_at_least(requester& /*call*/, std::size_t bytes) override MILLPOND_HEAP_LOCKED {
    space_.collect_retired();
    std::size_t const released = space_.release_pages(large_zone, bytes);
    if (released < bytes) space_.release_pages(small_zone, bytes - released);
  }

 private:
  /// Others may use most of the device. Asking costs a tenth of a page, so it is done only where
  /// the answer may matter.
  page_facts facts_for(demand const& wanted, pressure level) MILLPOND_HEAP_LOCKED {
    pool_budget& budget = *heap_->budget();
    if (budget.reserved >= share_of_device_ / 2 || level == pressure::shortage ||
        created_since_asking_ + wanted.new_bytes() >= worth_asking_the_device) {
      share_of_device_ = budget.reserved + active_driver().free_memory(heap_->device());
      created_since_asking_ = 0;
      if (!active_driver().properties(heap_->device()).is_integrated) {
        budget.fair_share =
            share_of_device_ - align_down(room_for_others(share_of_device_), space_.grain());
        budget.update();
      }
    }
    return {space_.grain(), std::min(share_of_device_, heap_->cap().value_or(limit_)),
            heap_->reserved(), wanted.peak_live};
  }

  range* build(requester& call, demand const& wanted, page_sizes sizes, pressure level,
               std::size_t search_limit) MILLPOND_HEAP_LOCKED {
    std::optional<placement> const where = find_page_placement(
        call, space_, wanted, search_limit, sizes.keeps_blocks_apart && level == pressure::relaxed);
    lacks_addresses_ = !where && wanted.follows == nullptr;
    if (!where) return nullptr;
    bool const is_fresh = where->missing >= wanted.shape.size && wanted.follows == nullptr;
    if (is_fresh) sizes.least = sizes.least_if_fresh;

    range_transaction ranges{call, *where, wanted.shape.size, space_.holes_in_grains()};
    remap_transaction remap{call, space_, ranges};
    if (wanted.carries != nullptr) {
      remap.carry(space_.pages_in(wanted.carries->span()), where->begin - wanted.carries->begin);
    }
    if (level == pressure::shortage) {
      gather_at_any_cost(call, remap, wanted.shape.zone, sizes);
    } else if (move_within_budget(call, remap, wanted) || search_limit == 1) {
      create_the_rest(call, remap, wanted, sizes);
    }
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
        carry_block(call, space_, *wanted.carries, where->begin, remap, last_use);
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

  /// Returns false if the pool must not grow, and idle pages were left only as they did not fit.
  bool move_within_budget(requester const& call, remap_transaction& remap,
                          demand const& wanted) MILLPOND_HEAP_LOCKED {
    // For a smaller block a move saves little. And a framework's stream has only so many moves
    // until the next wait for the device.
    bool const may_move_freely = wanted.shape.size > shared_page && !call.keeps_frees();
    move_budget::plan plan = budget_.plan_for(may_move_freely, remap.lacking(), heap_->reserved(),
                                              wanted.peak_live, heap_->counts().frees);
    if (heap_->budget()->crowds_device(remap.lacking())) plan = {unlimited, 0};
    remap.take_idle(wanted.shape.zone, plan.pages_to_move, plan.bytes_to_create);
    return !remap.passed_over_a_page() || remap.lacking() <= plan.bytes_to_create ||
           plan.pages_to_move != unlimited;
  }

  void create_the_rest(requester& call, remap_transaction& remap, demand const& wanted,
                       page_sizes const& sizes) MILLPOND_HEAP_LOCKED {
    std::size_t const bytes = remap.lacking();
    if (bytes == 0) return;
    if (should_share_zones(wanted)) {
      // The other zone's pages have the wrong sizes for this one, so they go back to the device.
      unsigned const zone = other_zone(wanted.shape.zone);
      std::size_t const released = space_.release_pages(zone, bytes);
      if (released < bytes && call.own().in_zone(zone).bytes() >= bytes) {
        call.flush_own(zone);
        space_.release_pages(zone, bytes - released);
      }
    }
    std::size_t const room =
        bytes >= worth_asking_the_device ? headroom() : heap_->room_under_cap();
    if (bytes <= room) remap.create(room, sizes);
    created_since_asking_ += bytes;
  }

  void gather_at_any_cost(requester& call, remap_transaction& remap, unsigned zone,
                          page_sizes const& sizes) MILLPOND_HEAP_LOCKED {
    std::size_t const room = headroom();
    std::size_t found = room;
    for (free_ranges const* const set : {&heap_->free_list(), &call.own()}) {
      if (found < remap.lacking()) found += space_.idle_page_bytes(*set, remap.lacking() - found);
    }
    if (found < remap.lacking()) return;
    pool_budget const& budget = *heap_->budget();
    remap.create(std::min(room, budget.fair_share - std::min(budget.fair_share, budget.reserved)),
                 sizes);
    std::array const zones{zone, other_zone(zone)};
    for (unsigned const each : zones) remap.take_idle(each, unlimited, 0);
    // The idle pages that remain are too large for the gaps.
    if (zone == small_zone && remap.lacking() > room) call.flush_own(large_zone);
    auto const release = [&](unsigned each) MILLPOND_HEAP_LOCKED {
      return space_.release_pages(each, remap.lacking()) != 0;
    };
    while (remap.lacking() != 0) {
      remap.create(headroom(), sizes);
      if (remap.lacking() == 0 || std::ranges::none_of(zones, release)) return;
    }
  }

  central_heap* heap_;
  std::size_t limit_;
  std::size_t share_of_device_ = 0;  // reserved and free, when last asked
  std::size_t created_since_asking_ = 0;
  bool lacks_addresses_ = false;
  address_space space_;
  move_budget budget_;
};

}  // namespace

std::unique_ptr<backing> make_page_backing(central_heap& heap) {
  heap_guard const lock{heap};
  return std::make_unique<page_backing>(heap);
}

}  // namespace millpond::detail
