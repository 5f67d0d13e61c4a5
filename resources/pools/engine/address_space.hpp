#pragma once

#include "driver/driver.hpp"
#include "ordering/fence.hpp"
#include "placement/free_ranges.hpp"
#include "pools/engine/pool_state.hpp"

#include <array>
#include <cstddef>
#include <list>
#include <map>
#include <vector>

namespace millpond::detail {

/// A pool's reserved addresses, and the page behind each. Under the pool's mutex.
///
/// A page moves by being mapped at its new address first. The old one is retired: work in flight
/// may still use it, so it is unmapped, and becomes a hole again, only when a fence has passed.
class address_space {
 public:
  struct mapping {
    page_handle handle;
    bool is_current = true;  ///< False once retired.
  };
  using page_table = std::map<address, mapping>;

  struct retirement {
    range_list ranges;
    fence last_use;
  };

  /// `limit` is the most that the pool can ever reserve.
  address_space(pool_state& pool, std::size_t limit);
  address_space(address_space const&) = delete;
  address_space& operator=(address_space const&) = delete;
  ~address_space();

  [[nodiscard]] std::size_t page_size(unsigned zone) const noexcept { return page_sizes_[zone]; }
  /// Chooses the size of the large pages for the pool's cap, unless some are mapped.
  void fit_pages_to_cap();
  [[nodiscard]] free_ranges& holes() noexcept { return holes_; }
  /// Reserves more addresses, enough for `shape`. Returns false if there are none.
  [[nodiscard]] bool add_region(block_shape const& shape);

  [[nodiscard]] page_handle page_at(address at) const { return pages_.at(at).handle; }
  /// Empties `added`.
  void add_pages(page_table& added) noexcept { pages_.merge(added); }

  /// An empty retirement to fill with `retire`.
  [[nodiscard]] retirement& open_retirement(fence last_use);
  /// `old` is whole pages that now have other addresses.
  void retire(range& old, retirement& with) noexcept;
  /// Unmaps the retired ranges whose fences have passed.
  void collect_retired();

  /// Gives the last page of `idle`, a common range with a whole page in it, back to the device.
  /// Returns what is left below that page, if anything is.
  range* release_last_page(range& idle);

  void validate() const;

 private:
  struct region {
    range* first;
    std::size_t size;
  };

  pool_state* pool_;
  std::size_t limit_;
  std::array<std::size_t, zone_count> page_sizes_{};
  free_ranges holes_;
  std::vector<region> regions_;
  page_table pages_;
  std::list<retirement> retired_;
};

/// The whole pages inside a range.
struct page_span {
  page_span(range const& around, std::size_t page_size) noexcept
      : begin{align_up(around.begin, page_size)},
        end{std::max(begin, align_down(around.end(), page_size))} {}

  [[nodiscard]] std::size_t bytes() const noexcept { return end - begin; }

  address begin;
  address end;
};

/// The ranges of a set that have whole pages in them, smallest first, until they add up to `bytes`.
[[nodiscard]] std::vector<range*> ranges_with_pages(free_ranges const& set, unsigned zone,
                                                    std::size_t page_size, std::size_t bytes);

}  // namespace millpond::detail
