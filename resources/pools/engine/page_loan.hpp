#pragma once

#include "core/address.hpp"
#include "core/device_set.hpp"
#include "core/non_copyable.hpp"
#include "driver/driver.hpp"
#include "pools/engine/heap_lock.hpp"

#include <cstddef>
#include <vector>

namespace millpond::detail {

class address_space;
class central_heap;

struct lent_page {
  byte_range at;
  page_handle handle;
  /// Its parts that are live or held by a graph, in order, with any narrow gaps between them.
  std::vector<byte_range> used;
};

/// Takes the pages of an engine out of its hands, so that they can be replaced with no lock held.
/// Meanwhile the engine takes frees as ever, and refuses a request that needs its backing.
/// Calls on one loan do not overlap.
class page_loan : non_copyable {
 public:
  /// Waits for the devices that the engine has served and for `others`, and gives the idle pages
  /// back to the device first.
  page_loan(central_heap& heap, address_space& space, device_set others);
  /// The engine has the pages again if they are resident, with the handles that they now have.
  ~page_loan();

  /// By address.
  [[nodiscard]] std::vector<lent_page>& pages() noexcept { return pages_; }

  /// Whether the pages count as reserved. False, and no change, if they do not fit under the cap.
  [[nodiscard]] bool set_resident(bool is_resident) noexcept;
  /// While they are not resident: drops the pages and parts that the central free list now has.
  void drop_freed();

 private:
  void list_pages() MILLPOND_HEAP_LOCKED;

  central_heap* heap_;
  address_space* space_;
  bool is_resident_ = true;
  std::vector<lent_page> pages_;
};

}  // namespace millpond::detail
