#include "pools/engine/range_transaction.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {

range_transaction::range_transaction(requester& call, placement const& where, std::size_t size,
                                     hole_set const& holes)
    : store_{&call.heap().records()}, holes_{holes.ranges}, begin_{where.begin}, size_{size} {
  address const end = begin_ + size;
  std::size_t count = 0;
  for (range const* each = where.first; each->begin < end; each = each->after) {
    ++count;
    if (each->end() >= end) break;
  }
  pieces_.reserve(count);
  call.restock();
  // Nothing fails from here on.
  for_commit_.put(store_->take());
  for_commit_.put(store_->take());
  for (range* each = where.first; pieces_.size() < count; each = pieces_.back().part->after) {
    free_ranges* origin = call.own().holds(*each) ? &call.own() : &call.heap().free_list();
    byte_range part{std::max(begin_, each->begin), std::min(end, each->end())};
    if (holes.ranges != nullptr && holes.ranges->holds(*each)) {
      origin = holes.ranges;
      part = holes.part_for(*each, begin_, end);
    }
    pieces_.push_back({&origin->carve(*each, part.begin, part.size()), origin});
  }
}

range_transaction::~range_transaction() {
  for (auto const& [part, origin] : pieces_) origin->add(*part);
  while (for_commit_.count() != 0) store_->put(for_commit_.take());
}

std::size_t range_transaction::room_after() const noexcept {
  auto const& [last, origin] = pieces_.back();
  return origin == holes_ && holes_->holds(*last->after) ? last->after->size : 0;
}

void range_transaction::extend(std::size_t bytes) {
  store_->reserve(free_ranges::records_per_carve);
  range& last = *pieces_.back().part;
  static_cast<void>(holes_->carve(*last.after, last.end(), bytes));
  store_->put(join_next(last));
}

range& range_transaction::commit(free_ranges& leftovers) noexcept {
  range* block = pieces_.front().part;
  for (std::size_t joined = 1; joined < pieces_.size(); ++joined) store_->put(join_next(*block));
  pieces_.clear();
  if (block->begin != begin_) {
    range& lead = *std::exchange(block, &split(*block, begin_ - block->begin, for_commit_.take()));
    leftovers.add(lead);
  }
  if (block->size != size_) leftovers.add(split(*block, size_, for_commit_.take()));
  return *block;
}

}  // namespace millpond::detail
