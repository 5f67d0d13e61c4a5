#include "pools/engine/cache_table.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

constexpr std::size_t window_size = 32;
/// Up to this many, a search of every cache for a block is quick enough.
constexpr std::size_t caches_without_hints = 64;
/// Raw streams end unannounced, so past this many caches an empty one of theirs is reused.
constexpr std::size_t many_caches = 256;
/// Past this many, any is.
constexpr std::size_t most_caches = 8192;

bool is_raw(cache_owner const& owner) noexcept {
  stream_ref const stream{owner.stream.handle};
  return owner.stream.handle != nullptr && !owner.state && !stream.is_legacy();
}

bool has_ended(cache_owner const& owner, cache_owner const& newcomer) noexcept {
  if (owner.state) return owner.state->has_ended();
  return is_raw(owner) && is_raw(newcomer) && owner.stream.handle == newcomer.stream.handle;
}

}  // namespace

cache_table::cache_table(std::unique_ptr<stream_cache> streamless) : streamless_{streamless.get()} {
  by_id_.emplace(no_stream_id, streamless_);
  caches_.push_back(std::move(streamless));
  for (auto& guess : guesses_) guess.store(streamless_, std::memory_order_relaxed);
}

cache_table::cache_span cache_table::next_window() noexcept {
  if (window_start_ >= caches_.size()) window_start_ = 0;
  cache_span const rest = all().subspan(window_start_);
  window_start_ += window_size;
  return rest.first(std::min(rest.size(), window_size));
}

stream_cache* cache_table::find(stream_id id) const noexcept {
  if (stream_cache& likely = guess(id); likely.id() == id) return &likely;
  auto const found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

stream_cache* cache_table::find_reusable(cache_owner const& newcomer) noexcept {
  stream_cache* const same_handle = hint(newcomer.stream.handle);
  if (same_handle != nullptr && same_handle->past().calls_under_way == 0 &&
      has_ended(same_handle->owner(), newcomer)) {
    return same_handle;
  }
  stream_cache* least_used = nullptr;
  for (auto const& each : next_window()) {
    if (each.get() == streamless_ || each->past().calls_under_way != 0) continue;
    if (has_ended(each->owner(), newcomer)) return each.get();
    bool const may_have_ended = is_raw(each->owner()) && each->live_bytes() == 0;
    if (caches_.size() >= (may_have_ended ? many_caches : most_caches) &&
        (least_used == nullptr ||
         each->past().last_slow_call < least_used->past().last_slow_call)) {
      least_used = each.get();
    }
  }
  return least_used;
}

void cache_table::add(std::unique_ptr<stream_cache> added, cache_owner owner) {
  if (caches_.size() == caches_.capacity()) caches_.reserve(2 * caches_.size());
  if (caches_.size() >= caches_without_hints && !owner_hints_) {
    owner_hints_ = std::make_unique<owner_hints>();
    shared_owner_hints_ = owner_hints_.get();
  }
  stream_cache& cache = *added;
  by_id_.emplace(owner.id, &cache);
  {
    cache_lock const lock{cache};
    cache.assign(std::move(owner));
    // The older caches come first in a search, and need no hints.
    if (owner_hints_) cache.use_hints(*owner_hints_);
  }
  caches_.back()->newer() = &cache;
  caches_.push_back(std::move(added));
}

void cache_table::reassign(stream_cache& cache, cache_owner owner) noexcept {
  auto entry = by_id_.extract(cache.id());
  entry.key() = owner.id;
  by_id_.insert(std::move(entry));
  cache.assign(std::move(owner));
}

void cache_table::note_use(stream_cache& used, stream_ref stream) noexcept {
  used.past().last_slow_call = ++slow_calls_;
  // Every hot path reads these, so they are written only to change them.
  if (&guess(used.id()) != &used) {
    guesses_[used.id() % guesses_.size()].store(&used, std::memory_order_release);
  }
  // A default stream's handle names more than one stream.
  if (!stream.is_none() && !stream.is_default() && hint(stream.get()) != &used) {
    handle_hint& entry = hints_[address_hash(address_of(stream.get()), hint_bits)];
    entry.cache.store(&used, std::memory_order_release);
    entry.handle.store(stream.get(), std::memory_order_relaxed);
  }
}

}  // namespace millpond::detail
