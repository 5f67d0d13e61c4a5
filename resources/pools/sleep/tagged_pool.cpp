#include "pools/sleep/tagged_pool.hpp"

#include "core/sleep_transaction.hpp"
#include "core/tags.hpp"

#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace millpond::detail {

tagged_pool::tagged_pool(layer_share upstream, engine_options options)
    : pool_engine{std::move(upstream), options}, options_for_tags_{std::move(options)} {
  options_for_tags_.budget = heap().budget();
}

void* tagged_pool::allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
  if (is_sleep_in_use.load(std::memory_order_relaxed)) [[unlikely]] {
    return allocate_by_tag(stream, bytes, alignment);
  }
  return pool_engine::allocate(stream, bytes, alignment);
}

void tagged_pool::deallocate(stream_ref stream, void* block, std::size_t bytes,
                             std::size_t alignment) noexcept {
  if (has_tags()) [[unlikely]] {
    return deallocate_by_tag(stream, block, bytes, alignment);
  }
  pool_engine::deallocate(stream, block, bytes, alignment);
}

template <class Work>
auto tagged_pool::with_room_for(part const& needy, Work work) {
  for (bool is_last = false;; is_last = true) {
    try {
      return work();
    } catch (out_of_memory const& error) {
      if (!has_tags()) throw;
      if (is_last) {
        shortage facts = error.facts();
        memory_usage const all = usage();
        facts.live = all.live - all.asleep;
        throw out_of_memory{std::move(facts)};
      }
    }
    for_each_part([&](part& other) {
      if (&other != &needy && other.sleep.is_awake()) other.engine.pool_engine::trim();
    });
  }
}

void* tagged_pool::allocate_by_tag(stream_ref stream, std::size_t bytes, std::size_t alignment) {
  part& own = part_for(current_tag());
  own.sleep.refuse_unless_awake();
  void* const block = with_room_for(
      own, [&] { return own.engine.pool_engine::allocate(stream, bytes, alignment); });
  if (&own == &untagged_) return block;
  absl::Cleanup undo = [&] { own.engine.deallocate(stream, block, bytes, alignment); };
  tagged_blocks_.add(block, {bytes, &own});
  std::move(undo).Cancel();
  return block;
}

void tagged_pool::deallocate_by_tag(stream_ref stream, void* block, std::size_t bytes,
                                    std::size_t alignment) noexcept {
  part_holding(block, bytes).engine.pool_engine::deallocate(stream, block, bytes, alignment);
}

tagged_pool::part& tagged_pool::part_for(memory_tag tag) {
  for (part* each = &untagged_; each != nullptr; each = each->next) {
    if (each->tag == tag) return *each;
  }
  if (space() == nullptr) return untagged_;

  std::scoped_lock const lock{adding_};
  auto const found = std::ranges::find(tagged_, tag, &part::tag);
  if (found != tagged_.end()) return **found;
  layer_share engine =
      layer_share::make<pool_engine>(layer_share{*upstreams().front()}, options_for_tags_);
  auto& made = static_cast<pool_engine&>(*engine);
  part& last = tagged_.empty() ? untagged_ : *tagged_.back();
  last.next = tagged_.emplace_back(std::make_unique<part>(tag, made, std::move(engine))).get();
  return *tagged_.back();
}

tagged_pool::part& tagged_pool::part_holding(void* block, std::size_t freed_bytes) noexcept {
  auto const found = has_tags() ? tagged_blocks_.take(block, freed_bytes) : std::nullopt;
  return found ? *found->note : untagged_;
}

/// A tagged block is copied, so that a container that grows always takes the tag of that moment.
void* tagged_pool::grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                        std::size_t alignment) {
  if (is_sleep_in_use.load(std::memory_order_relaxed)) {
    part const& holder = part_holding(block);
    holder.sleep.refuse_unless_awake();
    if (&holder != &untagged_ || &part_for(current_tag()) != &untagged_) return nullptr;
  }
  return pool_engine::grow(stream, block, bytes, new_bytes, alignment);
}

std::size_t tagged_pool::size_of(void* block) noexcept {
  return part_holding(block).engine.pool_engine::size_of(block);
}

bool tagged_pool::deallocate_unsized(stream_ref stream, void* block) noexcept {
  if (&part_holding(block) == &untagged_) return pool_engine::deallocate_unsized(stream, block);
  return layer::deallocate_unsized(stream, block);  // NOLINT(bugprone-parent-virtual-call)
}

void tagged_pool::record_use(void* block, stream_ref stream) {
  part_holding(block).engine.pool_engine::record_use(block, stream);
}

bool tagged_pool::is_asleep(void* block) noexcept { return !part_holding(block).sleep.is_awake(); }

void tagged_pool::prepare(sleep_transaction& change) {
  if (space() == nullptr) return layer::prepare(change);  // NOLINT(bugprone-parent-virtual-call)
  auto const prepare_part = [&](part& each) {
    if (!change.is_wake()) return each.sleep.prepare_sleep(change);
    with_room_for(each, [&] { each.sleep.prepare_wake(change); });
  };
  change.tag() ? prepare_part(part_for(*change.tag())) : for_each_part(prepare_part);
}

void tagged_pool::trim() {
  for_each_part([](part& each) {
    each.engine.pool_engine::trim();
    each.sleep.trim();
  });
}

memory_usage tagged_pool::usage() {
  memory_usage total;
  for_each_part([&](part& each) {
    memory_usage const own = each.engine.pool_engine::usage();
    total.live += own.live;
    total.peak_live += own.peak_live;
    total.reserved = own.reserved;  // these two are the whole pool's
    total.peak_reserved = own.peak_reserved;
    total.saved += each.sleep.saved_bytes();
    if (each.sleep.is_off_device()) {
      total.asleep += own.live;
    } else {
      total.largest_free_block = std::max(total.largest_free_block, own.largest_free_block);
    }
  });
  return total;
}

void tagged_pool::reset_peaks() {
  for_each_part([](part& each) { each.engine.pool_engine::reset_peaks(); });
}

std::vector<std::span<std::byte>> tagged_pool::idle_ranges() {
  std::vector<std::span<std::byte>> all;
  for_each_part([&](part& each) {
    if (each.sleep.is_off_device()) return;
    std::ranges::copy(each.engine.pool_engine::idle_ranges(), std::back_inserter(all));
  });
  return all;
}

std::size_t tagged_pool::shortages() {
  std::size_t total = 0;
  for_each_part([&](part& each) { total += each.engine.pool_engine::shortages(); });
  return total;
}

void tagged_pool::validate() {
  for_each_part([](part& each) { each.engine.pool_engine::validate(); });
}

}  // namespace millpond::detail
