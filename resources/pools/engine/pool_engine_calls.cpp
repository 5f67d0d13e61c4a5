// The calls that a program makes on a stream.

#include "core/format.hpp"
#include "core/reporting.hpp"
#include "pools/engine/pool_engine.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>

#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

/// The lock comes before the driver's queries. They then hide a cache miss, and threads that share
/// the stream take long turns instead of passing the cache's memory around at each call.
template <class Work>
bool try_in_likely_cache(stream_cache& cache, stream_identifier const& identify, stream_ref stream,
                         address freed, stream_id& id, Work work) noexcept {
  cache_lock const lock{cache};
  if (freed != 0) cache.prefetch(freed);
  id = identify(stream);
  return cache.id() == id && work(cache);
}

/// The hot path. Sets `id`, and returns `work(cache)` with the stream's cache locked, or false if
/// that is not quick to find. `freed` is the block that `work` will look up, or zero.
template <class Work>
bool try_in_own_cache(cache_table const& caches, stream_identifier const& identify,
                      stream_ref stream, address freed, stream_id& id, Work work) noexcept {
  // Each branch is compiled for its own kind of stream.
  if (known_stream const* const known = stream.known()) {
    if (stream_cache& likely = caches.guess(known->id); likely.id() == known->id) [[likely]] {
      return try_in_likely_cache(likely, identify, stream, freed, id, work);
    }
  } else if (stream_cache* const hinted = caches.hint(stream.get())) [[likely]] {
    return try_in_likely_cache(*hinted, identify, stream, freed, id, work);
  }
  id = identify(stream);
  stream_cache& cache = caches.guess(id);
  if (cache.id() != id) [[unlikely]] {
    return false;
  }
  cache_lock const lock{cache};
  return cache.id() == id && work(cache);
}

/// If not, the call may have only memory with no work pending.
bool may_reuse(requester& call) noexcept {
  stream_cache& cache = *call.cache();
  cache.assume_locked();
  return cache.order_reuse();
}

}  // namespace

[[gnu::flatten]] void* pool_engine::allocate(stream_ref stream, std::size_t bytes,
                                             std::size_t alignment) {
  bind_context(device());
  stream_id id = 0;
  range const* block = nullptr;
  auto const from_cache = [&](stream_cache& cache) {
    cache.assume_locked();
    block = cache.try_allocate(shape_of(bytes, alignment), bytes);
    return block != nullptr;
  };
  if (try_in_own_cache(heap_.caches(), identify_, stream, 0, id, from_cache)) [[likely]] {
    return pointer_to(block->begin);
  }
  return allocate_slowly(stream, id, bytes, alignment);
}

[[gnu::flatten]] void pool_engine::deallocate(stream_ref stream, void* block, std::size_t bytes,
                                              std::size_t /*alignment*/) noexcept {
  stream_id id = 0;
  auto const to_cache = [&](stream_cache& cache) {
    cache.assume_locked();
    return !heap_.has_surplus() && cache.try_free(address_of(block), bytes);
  };
  if (!try_in_own_cache(heap_.caches(), identify_, stream, address_of(block), id, to_cache))
      [[unlikely]] {
    deallocate_slowly(stream, id, block, bytes);
  }
}

[[gnu::flatten]] bool pool_engine::deallocate_unsized(stream_ref stream, void* block) noexcept {
  stream_id id = 0;
  auto const to_cache = [&](stream_cache& cache) {
    cache.assume_locked();
    return !heap_.has_surplus() && cache.try_free(address_of(block), std::nullopt);
  };
  if (try_in_own_cache(heap_.caches(), identify_, stream, address_of(block), id, to_cache))
      [[likely]] {
    return true;
  }
  taken_block const freed = take_live_block(block, std::nullopt, id);
  if (freed.block != nullptr) free_taken(freed, stream, id);
  return freed.block != nullptr;
}

std::size_t pool_engine::size_of(void* block) noexcept {
  std::size_t bytes = 0;
  heap_.caches().visit_live_block(
      address_of(block), heap_.caches().streamless(),
      [&](stream_cache& /*cache*/, range const& found) { bytes = found.requested; });
  return bytes;
}

void* pool_engine::allocate_slowly(stream_ref stream, stream_id id, std::size_t bytes,
                                   std::size_t alignment) {
  block_shape const shape = shape_of(bytes, alignment);
  range const* block = nullptr;
  if (id != 0) {
    block = allocate_on_stream(stream, id, shape, bytes);
  } else if (std::optional<examined_stream> const capturing = find_capturing(stream, device())) {
    block = allocate_in_capture(*capturing, shape, bytes);
  } else {
    // Memory with no work pending is right for whichever stream is meant.
    block = allocate_on_stream(stream_ref::none(), no_stream_id, shape, bytes);
  }
  if (block == nullptr) throw_out_of_memory(bytes);
  return pointer_to(block->begin);
}

range* pool_engine::allocate_on_stream(stream_ref stream, stream_id id, block_shape const& shape,
                                       std::size_t bytes) {
  if (requester call{heap_, stream, id}; may_reuse(call)) {
    range* const block = allocate_for(call, shape, bytes);
    // Other threads may have freed while it was unlocked.
    if (block == nullptr || may_reuse(call)) return block;
    stream_cache& cache = *call.cache();
    cache.assume_locked();
    cache.remove_live(*block);
    call.own().add(*block);
  }
  requester call{heap_, stream_ref::none(), no_stream_id};
  return allocate_for(call, shape, bytes);
}

range* pool_engine::allocate_for(requester& call, block_shape const& shape, std::size_t bytes) {
  stream_cache& cache = *call.cache();
  cache.assume_locked();
  cache.make_room();
  call.restock();
  if (range* const block = cache.try_allocate(shape, bytes)) return block;
  range* const block = refill{call, refills_, {shape}}.run();
  if (block != nullptr) cache.add_live(*block, bytes);
  return block;
}

range* pool_engine::allocate_in_capture(examined_stream const& stream, block_shape const& shape,
                                        std::size_t bytes) {
  requester call{heap_, stream};
  range* const block = refill{call, refills_, {shape}}.run();
  if (block == nullptr) return nullptr;

  absl::Cleanup undo = [&] { call.own().add(*block); };
  stream_cache& cache = heap_.caches().streamless();
  cache_lock const lock{cache};
  cache.make_room();
  heap_.deferred().dependencies_of(block->begin).set_origin(*stream.in_capture);
  std::move(undo).Cancel();
  block->has_dependencies = true;
  cache.add_live(*block, bytes);
  return block;
}

pool_engine::taken_block pool_engine::take_live_block(void* block, std::optional<std::size_t> bytes,
                                                      stream_id id) noexcept {
  taken_block taken;
  heap_.caches().visit_live_block(address_of(block), heap_.caches().guess(id),
                                  [&](stream_cache& cache, range& found) {
                                    cache.assume_locked();

                                    taken.live_bytes = found.requested;
                                    taken.is_from_another_cache = cache.id() != id;
                                    if (bytes && found.requested != *bytes) return;
                                    cache.remove_live(found);
                                    taken.block = &found;
                                  });
  return taken;
}

void pool_engine::deallocate_slowly(stream_ref stream, stream_id id, void* block,
                                    std::size_t bytes) noexcept {
  taken_block const freed = take_live_block(block, bytes, id);
  if (freed.block == nullptr) return report_bad_free(*this, block, bytes, freed.live_bytes);
  free_taken(freed, stream, id);
}

void pool_engine::free_taken(taken_block const& freed, stream_ref stream, stream_id id) noexcept {
  std::size_t const bytes = freed.block->size;
  auto const to_own_cache = [&] {
    stream_cache& likely = heap_.caches().guess(id);
    if (cache_lock const lock{likely}; likely.id() == id) {
      return likely.add_freed(*freed.block, freed.is_from_another_cache);
    }
    requester const call{heap_, stream, id};
    stream_cache& cache = *call.cache();
    cache.assume_locked();
    cache.add_freed(*freed.block, freed.is_from_another_cache);
  };
  if (id == 0 || freed.block->has_dependencies || !attempt(to_own_cache)) {
    defer_free(*freed.block, stream, id);
  }
  surplus_.after_free(stream, id, bytes);
}

void pool_engine::defer_free(range& block, stream_ref stream, stream_id id) noexcept {
  std::optional<examined_stream> capturing;
  if (id == 0) attempt([&] { capturing = find_capturing(stream, device()); });
  deferred_frees<range_list>::ticket ticket;
  {
    heap_guard const lock{heap_};
    block.has_dependencies = false;
    ticket = heap_.deferred().ticket_for(block.begin);
    capture_caches& captures = heap_.captures();
    if (ticket && capturing && ticket.mapped().behind.is_only_from(*capturing->in_capture) &&
        attempt([&] { captures.add(block, *capturing); })) {
      return;
    }
  }
  if (!ticket) {
    bool const is_safe = wait_in_place_of_deferring(stream, device());
    heap_guard const lock{heap_};
    is_safe ? static_cast<void>(heap_.free_list().add(block)) : heap_.lose(block);
    return;
  }
  auto& [ranges, bytes, behind] = ticket.mapped();
  behind.add_free(stream, device());
  ranges.push(block);
  bytes = block.size;
  heap_guard const lock{heap_};
  heap_.deferred().defer(std::move(ticket));
}

void pool_engine::record_use(void* block, stream_ref stream) {
  {
    heap_guard const lock{heap_};
    auto& deferred = heap_.deferred();
    dependencies* behind = nullptr;
    heap_.caches().visit_live_block(address_of(block), heap_.caches().streamless(),
                                    [&](stream_cache& /*cache*/, range& found) {
                                      behind = &deferred.dependencies_of(found.begin);
                                      found.has_dependencies = true;
                                    });
    if (behind != nullptr) return behind->add_use(stream, device());
  }
  refuse_record_use(describe(), block);
}

void* pool_engine::grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                        std::size_t alignment) {
  stream_id const id = identify_(stream);
  if (id == 0 || new_bytes < bytes || new_bytes > max_request) return nullptr;
  range* held = take_live_block(block, bytes, id).block;
  if (held == nullptr) {
    throw std::invalid_argument{
        formatted("\"%s\" has no block of %d bytes at %p to grow", describe(), bytes, block)};
  }
  // Any cache can keep a record, and this one needs no lookup that could fail.
  absl::Cleanup const keep = [&] {
    stream_cache& cache = heap_.caches().guess(id);
    cache_lock const lock{cache};
    cache.add_live(*held, bytes);
  };
  if (held->has_dependencies) return nullptr;

  block_shape const shape = shape_of(new_bytes, alignment);
  bool is_ordered = true;
  if (shape.size != held->size) {
    if (shape.zone != held->zone) return nullptr;
    requester call{heap_, stream, id};
    range* const enlarged = may_reuse(call) ? enlarge(call, *held, shape) : nullptr;
    if (enlarged == nullptr) return nullptr;
    held = enlarged;
    is_ordered = may_reuse(call);  // other threads may have freed while it was unlocked
  }
  if (!is_ordered) {  // and the growth cannot be undone
    attempt({.report = "ordering a block that has grown", .retry = true},
            [&] { wait_for_devices(possible_devices(stream, device())); });
  }
  bytes = new_bytes;
  return pointer_to(held->begin);
}

range* pool_engine::enlarge(requester& call, range& block, block_shape const& shape) {
  // Copying is several times faster than moving pages, so only large blocks ever move.
  constexpr std::size_t smallest_block_to_move = 32_MiB;
  demand const extension{.shape = {shape.size - block.size, granule, shape.zone},
                         .follows = &block};
  refill in_place{call, refills_, extension};
  range const* added = in_place.from_idle(pressure::relaxed);
  if (added == nullptr) {
    bool const can_copy_now = call.own().find_quickly(shape) != nullptr ||
                              heap_.free_list().find_quickly(shape) != nullptr;
    if (can_copy_now || !backing_->can_move_pages()) return nullptr;
    if (backing_->can_extend(call, extension)) added = in_place.run();
  }
  if (added != nullptr) {
    heap_.records().put(join_next(block));
    return &block;
  }
  // While the device surely has room for a second copy and more, let the caller make one.
  if (block.size < smallest_block_to_move ||
      (!active_driver().properties(device()).is_integrated &&
       backing_->headroom() / 2 >= shape.size) ||
      !call.usable_stream()) {
    return nullptr;
  }
  return refill{call, refills_, {.shape = shape, .carries = &block}}.run();
}

}  // namespace millpond::detail
