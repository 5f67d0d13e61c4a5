#pragma once

#include "driver/driver.hpp"
#include "ordering/deferred_frees.hpp"
#include "placement/free_ranges.hpp"
#include "placement/placement_finder.hpp"
#include "pools/engine/central_heap.hpp"

#include <cstddef>
#include <map>
#include <ranges>
#include <vector>

namespace millpond::detail {

/// A pool's reserved addresses, and the page behind each.
///
/// A page moves by being mapped at its new address first. The old one is retired: work in flight
/// may still use it, so it is unmapped, and becomes a hole again, only when a fence has passed.
class address_space : non_copyable {
 public:
  struct mapping {
    page_handle handle;
    std::size_t size;
    bool is_current = true;  ///< False once retired.
  };
  using page_table = std::map<address, mapping>;

  using retirement = deferred_frees<range_list>::ticket;

  /// `limit` is the most that the pool can ever reserve.
  address_space(central_heap& heap, std::size_t limit) MILLPOND_HEAP_LOCKED;
  ~address_space();

  /// Every page's size and address is a multiple of this.
  [[nodiscard]] std::size_t grain() const noexcept { return grain_; }
  [[nodiscard]] free_ranges& holes() noexcept { return holes_; }
  [[nodiscard]] hole_set holes_by(std::size_t step) noexcept { return {&holes_, grain_, step}; }
  /// Reserves more addresses, enough for `shape`. Returns false if there are none.
  [[nodiscard]] bool add_region(block_shape const& shape) MILLPOND_HEAP_LOCKED;

  using page_run = std::ranges::subrange<page_table::const_iterator>;
  /// The pages that lie wholly inside a mapped range.
  [[nodiscard]] page_run pages_in(range const& around) const noexcept;
  /// Calls `visit(range&, address, mapping)` on the whole pages in a zone of `set` until it returns
  /// false: the smallest range first, and each from its end. It may cut that page out of the range.
  template <class Visit>
  void visit_idle_pages(free_ranges const& set, unsigned zone, Visit visit) MILLPOND_HEAP_LOCKED {
    for (range* const idle : page_sized_ranges(set, zone)) {
      page_run const inside = pages_in(*idle);
      if (inside.empty()) continue;
      // By address, since a visit may erase its page.
      address const lowest = inside.front().first;
      for (address at = inside.back().first;; at = std::prev(pages_.lower_bound(at))->first) {
        if (!visit(*idle, at, mapping{pages_.at(at)})) return;
        if (at == lowest) break;
      }
    }
  }
  /// Empties `added`.
  void add_pages(page_table& added) noexcept { pages_.merge(added); }

  /// The ranges in `old` are whole pages that now have other addresses.
  void retire(retirement old) noexcept;
  /// What a framework's stream retires stays mapped until a wait for the device, which may never
  /// come. This bounds the addresses that it takes.
  [[nodiscard]] bool has_room_to_retire() const noexcept {
    return retired_.unfenced_bytes() < limit_;
  }
  /// Unmaps the retired ranges that no work can use any more.
  void collect_retired();

  /// The bytes of the whole pages in `set`, counted until there are `enough`.
  [[nodiscard]] std::size_t idle_page_bytes(free_ranges const& set,
                                            std::size_t enough) MILLPOND_HEAP_LOCKED;
  /// Gives whole pages of the central ranges back to the device, until they add up to `wanted`
  /// bytes. Returns how many bytes they were.
  std::size_t release_pages(unsigned zone, std::size_t wanted) MILLPOND_HEAP_LOCKED;

  // For `page_loan`.

  /// Until `reopen`, `check_open` throws `std::logic_error`, so that no page is added or moved.
  void close() noexcept { is_closed_ = true; }
  void check_open() const;
  /// Sets the current pages aside, where no other call sees them.
  void lend_pages() noexcept;
  [[nodiscard]] page_table& lent_pages() noexcept { return lent_; }
  /// Makes holes of those that lie in the central free list. They are asleep.
  void drop_idle_lent_pages() MILLPOND_HEAP_LOCKED;
  void reopen() noexcept;

  void validate() const MILLPOND_HEAP_LOCKED;

 private:
  struct region {
    range* first;
    std::size_t size;
  };

  /// Those that are large enough to hold a page, smallest first.
  [[nodiscard]] std::vector<range*> page_sized_ranges(free_ranges const& set, unsigned zone) const;

  central_heap* heap_;
  std::size_t limit_;
  std::size_t grain_;
  free_ranges holes_;
  std::vector<region> regions_;
  page_table pages_;
  page_table lent_;
  bool is_closed_ = false;
  deferred_frees<range_list> retired_;
};

}  // namespace millpond::detail
