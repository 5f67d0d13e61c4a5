#include "pools/engine/requester.hpp"

namespace millpond::detail {

// Clang cannot follow locks that a member holds, or that are held only in some cases.

requester::requester(central_heap& heap, stream_ref stream, stream_id id) MILLPOND_NO_LOCK_ANALYSIS
    : heap_{&heap},
      guard_{heap},
      cache_{&heap.cache_for(stream, id)},
      keeps_frees_{detail::keeps_frees(stream)} {
  cache_->lock();
  own_ = &cache_->idle_ranges();
}

requester::requester(central_heap& heap, examined_stream const& capturing) MILLPOND_NO_LOCK_ANALYSIS
    : heap_{&heap},
      guard_{heap},
      in_capture_{heap.captures().enter(capturing)},
      own_{&in_capture_->idle},
      keeps_frees_{capturing.keeps_frees} {}

requester::~requester() MILLPOND_NO_LOCK_ANALYSIS {
  if (cache_ != nullptr) cache_->unlock();
}

void requester::release_locks() noexcept MILLPOND_NO_LOCK_ANALYSIS {
  if (cache_ != nullptr) {
    ++cache_->past().calls_under_way;
    cache_->unlock();
  }
  heap_->unlock();
}

void requester::retake_locks() noexcept MILLPOND_NO_LOCK_ANALYSIS {
  heap_->lock();
  if (cache_ != nullptr) {
    cache_->lock();
    --cache_->past().calls_under_way;
    merge_quick_lists();
  }
}

std::optional<device_stream> requester::usable_stream() const noexcept {
  if (cache_ == nullptr) return std::nullopt;
  device_stream const stream = cache_->owner().stream;
  return stream.handle != nullptr && may_touch(stream) ? std::optional{stream} : std::nullopt;
}

void requester::merge_quick_lists(std::optional<unsigned> zone) const noexcept {
  if (cache_ == nullptr) return;
  cache_->assume_locked();
  cache_->idle(zone);
}

void requester::note_inherited() const noexcept {
  if (cache_ == nullptr) return;
  cache_->assume_locked();
  cache_->record_fence();
}

void requester::flush_own(std::optional<unsigned> zone) const {
  if (cache_ == nullptr) return;
  cache_->assume_locked();
  if (cache_->idle(zone).bytes() == 0) return;
  if (cache_->has_unfenced()) cache_->record_fence();
  heap_->flush(*cache_, zone, false);
}

void requester::restock() const {
  constexpr std::size_t few_records = 8;
  if (cache_ != nullptr) {
    cache_->assume_locked();
    cache_->restock(heap_->records());
  }
  heap_->records().reserve(few_records);
}

}  // namespace millpond::detail
