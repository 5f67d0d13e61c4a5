#include "pools/engine/capture_caches.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {

std::shared_ptr<capture_cache> capture_caches::enter(examined_stream const& on) {
  constexpr std::size_t most_caches = 128;
  auto const found = std::ranges::find_if(caches_, [&](auto const& each) {
    return each->graph == on.in_capture && each->stream == on.id &&
           each->handle == on.stream.handle;
  });
  if (found != caches_.end()) {
    caches_.splice(caches_.begin(), caches_, found);
    if ((*found)->idle.bytes() != 0) (*found)->last_free.wait_on(on.stream);
    return *found;
  }
  while (caches_.size() >= most_caches && caches_.back().use_count() == 1) {
    defer(*caches_.back());
    caches_.pop_back();
  }
  return caches_.emplace_front(std::make_shared<capture_cache>(on, next_tag_++, records_));
}

void capture_caches::add(range& freed, examined_stream const& on) {
  std::shared_ptr<capture_cache> const cache = enter(on);
  if (on.id == 0) cache->last_free = fence::after(on.stream);
  cache->idle.add(freed);
}

void capture_caches::take_for_group(capture const& taker, free_ranges& to) noexcept {
  for (auto const& each : caches_) {
    if (each->graph.hold == taker.hold && each->graph.id < taker.id) to.take_all(each->idle);
  }
}

void capture_caches::collect(free_ranges& to) noexcept {
  caches_.remove_if([&](auto const& each) {
    if (each.use_count() != 1 || !each->graph.hold->is_released()) return false;
    to.take_all(each->idle);
    return true;
  });
}

void capture_caches::defer_all() {
  for (auto const& each : caches_) defer(*each);
}

void capture_caches::defer(capture_cache& cache) {
  if (cache.idle.bytes() == 0) return;
  auto ticket = deferred_.make_ticket();
  auto& [ranges, bytes, behind] = ticket.mapped();
  behind.add_graph(cache.graph.hold);
  behind.share_with_later_captures(cache.graph.id);
  bytes = cache.idle.bytes();
  ranges = cache.idle.remove_all();
  deferred_.defer(std::move(ticket));
}

std::size_t capture_caches::bytes() const noexcept {
  std::size_t total = 0;
  for (auto const& each : caches_) total += each->idle.bytes();
  return total;
}

}  // namespace millpond::detail
