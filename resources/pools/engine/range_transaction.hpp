#pragma once

#include "placement/free_ranges.hpp"
#include "placement/placement_finder.hpp"
#include "pools/engine/requester.hpp"

#include <absl/container/inlined_vector.h>

#include <cstddef>

namespace millpond::detail {

/// The ranges of a placement, taken out of their sets. Unless committed, they go back.
class range_transaction : non_copyable {
 public:
  struct piece {
    range* part;
    free_ranges* origin;
  };

  range_transaction(requester& call, placement const& where, std::size_t size,
                    hole_set const& holes = {}) MILLPOND_HEAP_LOCKED;
  ~range_transaction();

  /// In address order.
  [[nodiscard]] absl::InlinedVector<piece, 8> const& pieces() const noexcept { return pieces_; }

  /// How far the last piece can be extended, if it is a hole.
  [[nodiscard]] std::size_t room_after() const noexcept;
  /// By no more than `room_after`.
  void extend(std::size_t bytes) MILLPOND_HEAP_LOCKED;

  /// Once the holes are mapped: joins the pieces into the block, and gives the rest of its first
  /// and last pages to `leftovers`.
  [[nodiscard]] range& commit(free_ranges& leftovers) noexcept;

 private:
  record_store* store_;
  free_ranges* holes_;
  record_list for_commit_;
  address begin_;
  std::size_t size_;
  absl::InlinedVector<piece, 8> pieces_;
};

}  // namespace millpond::detail
