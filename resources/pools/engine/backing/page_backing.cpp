#include "pools/engine/backing/page_backing.hpp"

#include "driver/transfers.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/page_haul.hpp"
#include "pools/engine/backing/page_site.hpp"
#include "pools/engine/move_budget.hpp"
#include "pools/engine/page_sizes.hpp"
#include "pools/engine/site_claim.hpp"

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
  explicit page_backing(pool_state& pool)
      : pool_{&pool},
        limit_{
            std::min(pool.room_under_cap(), active_driver().properties(pool.device).total_memory)},
        space_{pool, limit_} {}

  [[nodiscard]] std::size_t large_block_size() const noexcept override {
    return space_.grain() / 2;
  }
  [[nodiscard]] std::size_t growth_step() const noexcept override { return space_.grain(); }
  [[nodiscard]] std::size_t headroom() const override {
    std::size_t const room = pool_->room_under_cap();
    return std::min(room, active_driver().free_memory(pool_->device));
  }
  [[nodiscard]] bool can_move_pages() const noexcept override { return true; }
  [[nodiscard]] bool can_extend(slow_call& call, demand const& wanted) override {
    space_.collect_retired();
    return find_page_site(call, space_, wanted, space_.grain(), pressure::relaxed).has_value();
  }
  void validate() const override { space_.validate(); }

  range* supply(slow_call& call, demand const& wanted, pressure level) override {
    if (wanted.shape.size > limit_) return nullptr;
    space_.collect_retired();
    if (wanted.carries != nullptr && space_.pages_in(*wanted.carries).empty()) return nullptr;
    std::size_t const grain = space_.grain();
    page_sizes const sizes = sizes_for(wanted, level);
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

  void release_idle(slow_call& /*call*/) override {
    space_.collect_retired();
    for (unsigned zone = 0; zone < zone_count; ++zone) space_.release_pages(zone, unlimited);
  }

 private:
  /// Others may use most of the device. Asking costs a tenth of a page, so it is done only where
  /// the answer may matter.
  page_sizes sizes_for(demand const& wanted, pressure level) {
    if (pool_->reserved >= share_of_device_ / 2 || level == pressure::shortage ||
        wanted.new_bytes() >= worth_asking_the_device) {
      share_of_device_ = pool_->reserved + active_driver().free_memory(pool_->device);
    }
    std::size_t const limit = std::min(share_of_device_, pool_->cap.value_or(limit_));
    return page_sizes::choose(wanted.shape, space_.grain(), limit,
                              limit - std::min<std::size_t>(limit, pool_->reserved));
  }

  range* build(slow_call& call, demand const& wanted, page_sizes const& sizes, pressure level) {
    std::optional<site> const where = find_page_site(call, space_, wanted, sizes.step, level);
    if (!where) return nullptr;

    site_claim claim{call, *where, wanted.shape.size, space_.holes_by(sizes.step)};
    page_haul haul{call, space_, claim};
    if (wanted.carries != nullptr) {
      haul.carry(space_.pages_in(*wanted.carries), where->begin - wanted.carries->begin);
    }
    level == pressure::relaxed ? gather_within_budget(haul, wanted, sizes)
                               : gather_at_any_cost(call, haul, wanted.shape.zone, sizes);
    if (haul.lacking() != 0) return nullptr;

    bool const is_behind_stream = haul.is_behind_stream() || wanted.carries != nullptr;
    std::optional<fence> const last_use =
        is_behind_stream ? call.own_lane()->fence_in_call() : fence{};
    if (!last_use) return nullptr;
    budget_.settle(haul.created(), level == pressure::relaxed ? haul.moved() : 0);
    try {
      if (wanted.carries != nullptr) {
        carry(call, *wanted.carries, where->begin, haul, *last_use);
      } else {
        haul.map();
        haul.commit(*last_use);
      }
    } catch (out_of_memory const&) {
      return nullptr;  // the device has no room for the mappings
    }
    range& block = claim.commit(is_behind_stream ? call.own() : pool_->common);
    if (is_behind_stream) call.own_lane()->note_inherited();
    return &block;
  }

  void gather_within_budget(page_haul& haul, demand const& wanted, page_sizes const& sizes) {
    auto const [pages_to_move, bytes_to_create] = budget_.allow(*pool_, wanted.new_bytes());
    haul.take_idle(wanted.shape.zone, pages_to_move, bytes_to_create);
    std::size_t const bytes = haul.lacking();
    std::size_t const room =
        bytes >= worth_asking_the_device ? headroom() : pool_->room_under_cap();
    if (bytes <= room) haul.create(bytes, sizes.largest);
  }

  void gather_at_any_cost(slow_call& call, page_haul& haul, unsigned zone,
                          page_sizes const& sizes) {
    std::size_t const room = headroom();
    std::size_t found = room;
    for (free_ranges const* const set : {&pool_->common, &call.own()}) {
      if (found < haul.lacking()) found += space_.idle_page_bytes(*set, haul.lacking() - found);
    }
    if (found < haul.lacking()) return;
    haul.create(align_down(room, sizes.step), sizes.largest);
    std::array const zones{zone, zone_count - 1 - zone};
    for (unsigned const each : zones) haul.take_idle(each, unlimited, 0);
    // The idle pages that remain are too large for the gaps.
    auto const release = [&](unsigned each) {
      return space_.release_pages(each, haul.lacking()) != 0;
    };
    while (haul.lacking() != 0) {
      haul.create(headroom(), sizes.largest);
      if (haul.lacking() == 0 || std::ranges::none_of(zones, release)) return;
    }
  }

  /// Maps the whole pages of `old` at `to` and copies its ends, which share their pages with other
  /// blocks. Then the pages' old addresses retire, and the ends are freed.
  void carry(slow_call& call, range& old, address to, page_haul& haul, fence const& last_use) {
    lane& owner = *call.own_lane();
    device_stream const stream = owner.stream().stream();
    address_space::page_run const pages = space_.pages_in(old);
    byte_range const whole{pages.front().first, pages.back().first + pages.back().second.size};
    call.restock();
    haul.map();

    absl::Cleanup wait_before_unmapping = [&] {
      attempt([&] { active_driver().synchronize(stream); });  // a fence would need host memory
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
  std::size_t share_of_device_ = 0;  // reserved and free, when last asked
  address_space space_;
  move_budget budget_;
};

}  // namespace

std::unique_ptr<backing> make_page_backing(pool_state& pool) {
  return std::make_unique<page_backing>(pool);
}

}  // namespace millpond::detail
