#pragma once

#include "placement/free_ranges.hpp"
#include "placement/site.hpp"
#include "pools/engine/slow_call.hpp"

#include <absl/container/inlined_vector.h>

#include <cstddef>

namespace millpond::detail {

/// The ranges of a site, taken out of their sets. Unless committed, they go back.
class site_claim {
 public:
  struct piece {
    range* part;
    free_ranges* origin;
  };

  site_claim(slow_call& call, site const& where, std::size_t size, hole_set const& holes = {});
  site_claim(site_claim const&) = delete;
  site_claim& operator=(site_claim const&) = delete;
  ~site_claim();

  /// In address order.
  [[nodiscard]] absl::InlinedVector<piece, 8> const& pieces() const noexcept { return pieces_; }

  /// Once the holes are mapped: joins the pieces into the block, and gives the rest of its first
  /// and last pages to `leftovers`.
  [[nodiscard]] range& commit(free_ranges& leftovers) noexcept;

 private:
  spare_records* store_;
  spare_records for_commit_;
  address begin_;
  std::size_t size_;
  absl::InlinedVector<piece, 8> pieces_;
};

}  // namespace millpond::detail
