#include "pools/engine/surplus.hpp"

#include "pools/engine/requester.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>

namespace millpond::detail {

// A failure only leaves the memory in the pool, so it is not reported.

void surplus::after_free(stream_ref stream, stream_id id, std::size_t bytes) noexcept {
  if (!heap_->has_surplus() || keeps_frees(stream)) return;
  // Small blocks seldom empty a page, until they are the last.
  std::size_t const worth_a_try = std::min(1_MiB, heap_->caches().guess(id).live_bytes());
  if (bytes_freed_.fetch_add(bytes, std::memory_order_relaxed) + bytes < worth_a_try) return;
  bytes_freed_.store(0, std::memory_order_relaxed);
  attempt([&] {
    if (source_->can_move_pages()) {
      std::call_once(has_hook_, [this] { hook_.emplace([this] { release_finished(); }); });
    }
    requester call{*heap_, id != 0 ? stream : stream_ref::none(), id != 0 ? id : no_stream_id};
    call.flush_own(std::nullopt);
    release(call);
  });
}

void surplus::release_finished() noexcept {
  if (!heap_->has_surplus() || !source_->can_move_pages()) return;
  attempt([this] {
    requester call{*heap_, stream_ref::none(), no_stream_id};
    release(call);
  });
}

void surplus::release(requester& call) {
  heap_->flush_window(call.cache());
  heap_->collect();
  if (std::size_t const bytes = heap_->budget()->surplus()) source_->release_at_least(call, bytes);
}

}  // namespace millpond::detail
