#include "core/format.hpp"
#include "pools/engine/refill.hpp"
#include "pools/engine/slow_call.hpp"
#include "pools/pool_engine.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

/// Copying is several times faster than moving pages, so only large blocks ever move.
constexpr std::size_t smallest_block_to_move = 32_MiB;

}  // namespace

void* pool_engine::allocate_slowly(stream_ref stream, stream_id id, std::size_t bytes,
                                   std::size_t alignment) {
  if (id == 0) {
    examined_stream const examined{stream, id, device()};
    auto const* const capturing = examined.capturing();
    // Memory with no work pending is right for whichever stream is meant.
    if (capturing == nullptr) return pool_engine::allocate(stream_ref::none(), bytes, alignment);
    if (range const* const block = allocate_in_capture(*capturing, bytes, alignment)) {
      return pointer_to(block->begin);
    }
  } else {
    slow_call call{state_, stream, id};
    call.own_lane()->live.make_room();
    call.restock();
    if (range const* const block =
            call.own_lane()->try_allocate(shape_of(bytes, alignment), bytes)) {
      return pointer_to(block->begin);
    }
    if (range* const block =
            refill{call, *backing_, sharing_, {shape_of(bytes, alignment)}}.run()) {
      call.own_lane()->remember(*block, bytes);
      return pointer_to(block->begin);
    }
  }
  throw_out_of_memory(bytes);
}

range* pool_engine::allocate_in_capture(examined_stream::meaning const& stream, std::size_t bytes,
                                        std::size_t alignment) {
  capture const graph = stream.in_capture.value_or(capture{});
  slow_call call{state_, graph, stream.line};
  range* const block = refill{call, *backing_, sharing_, {shape_of(bytes, alignment)}}.run();
  if (block == nullptr) return nullptr;

  absl::Cleanup undo = [&] { call.own().add(*block); };
  lane& keeper = state_.lanes.streamless();
  std::scoped_lock const lock{keeper.lock};
  keeper.live.make_room();
  state_.notes[block->begin].allocated_in = graph;
  std::move(undo).Cancel();
  block->has_claims = true;
  keeper.remember(*block, bytes);
  return block;
}

void pool_engine::reserve(std::size_t bytes) {
  // Under a cap, the last part of a page cannot be had.
  std::size_t const most = align_down(state_.cap.value_or(max_request), backing_->growth_step());
  std::size_t const size = std::min(align_up(std::min(bytes, max_request), granule), most);
  if (size == 0) return;
  large_block_size_ = 0;  // small blocks must come from it too
  {
    slow_call call{state_, stream_ref::none(), no_stream_id};
    demand const wanted{{size, granule, large_zone}};
    if (range* const block = refill{call, *backing_, sharing_, wanted}.run()) {
      state_.common.add(*block);
      return;
    }
  }
  throw_out_of_memory(bytes);
}

void* pool_engine::grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                        std::size_t alignment) {
  stream_id const id = identify_(stream);
  if (id == 0 || new_bytes < bytes || new_bytes > max_request) return nullptr;
  range* held = state_.lanes.detach(address_of(block), bytes, state_.lanes.guess(id)).block;
  if (held == nullptr) {
    throw std::invalid_argument{
        formatted("\"%s\" has no block of %d bytes at %p to grow", describe(), bytes, block)};
  }
  // Any lane can keep a record, and this one needs no lookup that could fail.
  absl::Cleanup const keep = [&] {
    lane& keeper = state_.lanes.guess(id);
    std::scoped_lock const lock{keeper.lock};
    keeper.remember(*held, bytes);
  };
  if (held->has_claims) return nullptr;

  block_shape const shape = shape_of(new_bytes, alignment);
  if (shape.size != held->size) {
    if (shape.zone != held->zone) return nullptr;
    slow_call call{state_, stream, id};
    range* const enlarged = enlarge(call, *held, shape);
    if (enlarged == nullptr) return nullptr;
    held = enlarged;
  }
  bytes = new_bytes;
  return pointer_to(held->begin);
}

range* pool_engine::enlarge(slow_call& call, range& block, block_shape const& shape) {
  demand const extension{.shape = {shape.size - block.size, granule, shape.zone},
                         .follows = &block};
  refill in_place{call, *backing_, sharing_, extension};
  range const* added = in_place.from_idle(pressure::relaxed);
  if (added == nullptr) {
    bool const can_copy_now =
        call.own().find_quickly(shape) != nullptr || state_.common.find_quickly(shape) != nullptr;
    if (can_copy_now || !backing_->can_move_pages()) return nullptr;
    if (backing_->can_extend(call, extension)) added = in_place.run();
  }
  if (added != nullptr) {
    state_.records.put(join_next(block));
    return &block;
  }
  // While the device has room for a second copy and more, let the caller make one.
  if (block.size < smallest_block_to_move || backing_->headroom() / 2 >= shape.size ||
      !call.waitable_stream()) {
    return nullptr;
  }
  return refill{call, *backing_, sharing_, {.shape = shape, .carries = &block}}.run();
}

void pool_engine::throw_out_of_memory(std::size_t bytes) {
  shortage facts{.stack = describe(), .requested = bytes};
  attempt([&] { facts.device_free = active_driver().free_memory(device()); });

  slow_call const call{state_, stream_ref::none(), no_stream_id};
  facts.live = state_.sum(&lane::live_bytes);
  facts.reserved = state_.reserved;
  facts.cap = state_.cap;
  std::vector<std::string> causes;
  if (std::size_t const held = state_.branches.bytes() + state_.waiting.bytes().in_graphs) {
    causes.push_back(absl::StrCat("graphs hold ", format_bytes(held), " that has been freed"));
  }
  if (std::size_t const unfenced = unfenced_bytes(call)) {
    causes.push_back(
        absl::StrCat(format_bytes(unfenced), " is idle on streams that cannot be fenced now"));
  }
  if (std::string refusal = backing_->last_refusal(); !refusal.empty()) {
    causes.push_back(std::move(refusal));
  }
  facts.cause = absl::StrJoin(causes, "; ");
  throw out_of_memory{std::move(facts)};
}

}  // namespace millpond::detail
