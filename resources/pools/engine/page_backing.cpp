#include "pools/engine/page_backing.hpp"

#include "core/reporting.hpp"
#include "driver/transfers.hpp"
#include "pools/engine/address_space.hpp"
#include "pools/engine/move_budget.hpp"
#include "pools/engine/page_haul.hpp"
#include "pools/engine/site_claim.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace millpond::detail {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
/// From this size up, the device is asked first, so that a hopeless request creates no pages.
constexpr std::size_t worth_asking_the_device = 256_MiB;

class page_backing final : public backing {
 public:
  explicit page_backing(pool_state& pool)
      : pool_{&pool},
        limit_{
            std::min(pool.room_under_cap(), active_driver().properties(pool.device).total_memory)},
        space_{pool, limit_} {}

  [[nodiscard]] std::size_t large_block_size() const noexcept override {
    return space_.page_size(small_zone);
  }
  [[nodiscard]] std::size_t growth_step() const noexcept override {
    return space_.page_size(large_zone);
  }
  [[nodiscard]] std::size_t headroom() const override {
    std::size_t const room = pool_->room_under_cap();
    return std::min(room, active_driver().free_memory(pool_->device));
  }
  [[nodiscard]] bool can_move_pages() const noexcept override { return true; }
  [[nodiscard]] bool can_extend(slow_call& call, demand const& wanted) override {
    space_.collect_retired();
    return find_site(call, wanted, pressure::relaxed).has_value();
  }
  void note_new_cap() override { space_.fit_pages_to_cap(); }
  void validate() const override { space_.validate(); }

  range* supply(slow_call& call, demand const& wanted, pressure level) override {
    if (wanted.shape.size > limit_) return nullptr;
    space_.collect_retired();
    if (range* const built = build(call, wanted, level)) return built;
    // The last few pages under the cap may be too few for a large one.
    if (level == pressure::relaxed || wanted.shape.zone == small_zone ||
        wanted.follows != nullptr || wanted.carries != nullptr) {
      return nullptr;
    }
    return build(call, {{wanted.shape.size, wanted.shape.alignment, small_zone}}, level);
  }

  void release_idle(slow_call& /*call*/) override {
    space_.collect_retired();
    for (unsigned zone = 0; zone < zone_count; ++zone) release_pages(zone, unlimited);
  }

 private:
  std::optional<site> find_site(slow_call& call, demand const& wanted, pressure level) {
    block_shape shape = wanted.shape;
    std::size_t const page = space_.page_size(shape.zone);
    site_finder const finder{call.own(), pool_->common, &space_.holes(), page};
    if (wanted.follows != nullptr) {
      return finder.at(*wanted.follows->after, wanted.follows->end(), shape.size);
    }
    // A carried block keeps its place within a page, and goes where there is nothing but a hole.
    std::size_t const offset = wanted.carries != nullptr ? wanted.carries->begin % page : 0;
    auto const search = [&]() -> std::optional<site> {
      if (wanted.carries == nullptr) return finder.best(shape, patience_under(level));
      range* const hole = space_.holes().find(shape, unlimited);
      if (hole == nullptr) return std::nullopt;
      return finder.at(*hole, align_up(hole->begin, shape.alignment) + offset, wanted.shape.size);
    };
    shape.size += offset;
    std::optional<site> found = search();
    if (!found && space_.add_region(shape)) found = search();
    if (found && shape.zone == small_zone && call.own_lane() != nullptr) {
      keep_lanes_apart(*call.own_lane(), finder, wanted, *found);
    }
    return found;
  }

  /// Threads whose ranges adjoin share cache lines at each boundary. So with several streams, each
  /// one's fresh small pages go after its last ones, or else into the middle of the largest hole.
  void keep_lanes_apart(lane& taker, site_finder const& finder, demand const& wanted,
                        site& chosen) {
    block_shape const& shape = wanted.shape;
    if (pool_->lanes.serves_several_streams() && wanted.carries == nullptr &&
        space_.holes().holds(*chosen.first)) {
      range* hole = nullptr;
      std::size_t patience = patience_under(pressure::relaxed);
      space_.holes().in_zone(small_zone).visit_largest_first([&](range& each) {
        if (hole == nullptr || each.begin == taker.growth_point) hole = &each;
        return each.begin != taker.growth_point && --patience != 0;
      });
      address const start = hole->begin + (hole->begin == taker.growth_point ? 0 : hole->size / 2);
      std::optional<site> const apart = finder.at(
          *hole, align_up(start, std::max(shape.alignment, finder.page_size)), shape.size);
      if (apart && apart->missing <= chosen.missing) chosen = *apart;
    }
    taker.growth_point = align_up(chosen.begin + shape.size, finder.page_size);
  }

  range* build(slow_call& call, demand const& wanted, pressure level) {
    std::optional<site> const where = find_site(call, wanted, level);
    if (!where) return nullptr;
    unsigned const zone = wanted.shape.zone;
    std::size_t const page = space_.page_size(zone);
    std::size_t const carried =
        wanted.carries != nullptr ? page_span{*wanted.carries, page}.bytes() : 0;

    site_claim claim{call, *where, wanted.shape.size, &space_.holes(), page};
    page_haul haul{call, space_, zone, (where->missing - carried) / page};
    level == pressure::relaxed ? gather_within_budget(haul, wanted)
                               : gather_at_any_cost(haul, zone);
    if (haul.lacking() != 0) return nullptr;

    bool const is_behind_stream = haul.is_behind_stream() || wanted.carries != nullptr;
    std::optional<fence> const last_use =
        is_behind_stream ? call.own_lane()->fence_in_call() : fence{};
    if (!last_use) return nullptr;
    budget_.settle(haul.created(), level == pressure::relaxed ? haul.moved() : 0);
    if (wanted.carries != nullptr) {
      carry(call, *wanted.carries, where->begin, claim, haul, *last_use);
    } else {
      haul.map(claim);
      haul.commit(*last_use);
    }
    range& block = claim.commit(is_behind_stream ? call.own() : pool_->common);
    if (is_behind_stream) call.own_lane()->note_inherited();
    return &block;
  }

  void gather_within_budget(page_haul& haul, demand const& wanted) {
    std::size_t const page = space_.page_size(wanted.shape.zone);
    haul.take_idle(budget_.allowance(*pool_, wanted.new_bytes(), haul.lacking(), page));
    std::size_t const bytes = haul.lacking() * page;
    std::size_t const room =
        bytes >= worth_asking_the_device ? headroom() : pool_->room_under_cap();
    if (bytes <= room) haul.create(unlimited);
  }

  void gather_at_any_cost(page_haul& haul, unsigned zone) {
    std::size_t const page = space_.page_size(zone);
    haul.create(headroom() / page);
    haul.take_idle(unlimited);
    while (haul.lacking() != 0) {
      // A page of the other zone has the wrong size to move.
      std::size_t const released = release_pages(zone_count - 1 - zone, 1);
      haul.create(headroom() / page);
      if (released == 0) return;
    }
  }

  /// Gives up to `most` whole pages of the common ranges back to the device. Returns how many.
  std::size_t release_pages(unsigned zone, std::size_t most) {
    std::size_t const page = space_.page_size(zone);
    std::size_t released = 0;
    std::size_t const bytes = std::min(most, unlimited / page) * page;
    for (range* idle : ranges_with_pages(pool_->common, zone, page, bytes)) {
      for (; released < most && idle != nullptr && page_span{*idle, page}.bytes() != 0;
           ++released) {
        idle = space_.release_last_page(*idle);
      }
    }
    return released;
  }

  /// Maps the whole pages of `old` at `to` and copies its ends, which share their pages with other
  /// blocks. Then the pages' old addresses retire, and the ends are freed.
  void carry(slow_call& call, range& old, address to, site_claim const& claim, page_haul& haul,
             fence const& last_use) {
    lane& owner = *call.own_lane();
    device_stream const stream = owner.stream().stream();
    page_span const whole{old, space_.page_size(old.zone)};
    call.restock();
    haul.map(claim, &whole, to + (whole.begin - old.begin));

    absl::Cleanup wait_before_unmapping = [&] {
      succeeds([&] { fence::after(stream).wait_on_host(); });
    };
    for (auto const& [begin, end] : {std::pair{old.begin, whole.begin}, {whole.end, old.end()}}) {
      if (begin == end) continue;
      active_transfers().copy(stream, pointer_to(to + (begin - old.begin)), pointer_to(begin),
                              end - begin);
    }
    address_space::retirement& retirement = haul.commit(last_use);
    std::move(wait_before_unmapping).Cancel();

    range* middle = &old;
    if (whole.end != old.end()) {
      owner.take_freed(split(old, whole.end - old.begin, pool_->records.take()));
    }
    if (whole.begin != old.begin) {
      middle = &split(old, whole.begin - old.begin, pool_->records.take());
      owner.take_freed(old);
    }
    space_.retire(*middle, retirement);
  }

  pool_state* pool_;
  std::size_t limit_;
  address_space space_;
  move_budget budget_;
};

}  // namespace

std::unique_ptr<backing> make_page_backing(pool_state& pool) {
  return std::make_unique<page_backing>(pool);
}

}  // namespace millpond::detail
