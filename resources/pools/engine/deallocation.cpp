#include "core/format.hpp"
#include "core/reporting.hpp"
#include "ordering/possible_devices.hpp"
#include "ordering/spoil_capture.hpp"
#include "pools/engine/slow_call.hpp"
#include "pools/pool_engine.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <bit>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

/// Empty for a capture that has been invalidated: its graph will never run, but nothing can fence
/// the work from before it.
std::optional<examined_stream> examine_for_free(stream_ref stream, stream_id id, int device) {
  try {
    return examined_stream{stream, id, device};
  } catch (cuda_error const& error) {
    if (error.code() != capture_invalidated_code) throw;
    return std::nullopt;
  }
}

void note_devices(pool_state& pool, examined_stream const& stream) noexcept {
  for (auto const& each : stream.meanings()) {
    pool.devices_seen[static_cast<std::size_t>(each.line.stream().device)] = true;
  }
}

void give_to_lane(pool_state& pool, lane& likely, range& freed, stream_ref stream, stream_id id) {
  if (std::scoped_lock const lock{likely.lock}; likely.id == id) {
    likely.take_freed(freed);
    return;
  }
  slow_call{pool, stream, id}.own_lane()->take_freed(freed);
}

/// For a stream that could not be examined, whose work only a fence on its device can cover.
void note_possible_devices(pool_state& pool, stream_ref stream) noexcept {
  for (auto left = possible_devices(stream, pool.device); left != 0; left &= left - 1) {
    pool.devices_seen[static_cast<std::size_t>(std::countr_zero(left))] = true;
  }
}

/// All that a block freed on `stream` must wait for.
claims claims_at_free(block_notes const& notes, std::optional<examined_stream> const& stream) {
  claims behind = notes.uses;
  if (notes.allocated_in) {
    behind.add(notes.allocated_in->hold);
    behind.shareable_after = notes.allocated_in->hold->newest_capture();
  }
  if (stream) {
    behind.add(*stream);
  } else {
    behind.has_unknown_work = true;
  }
  // A fence that is left for later would also wait for work that is yet to be queued.
  for (prior_work& each : behind.work) attempt([&] { each.try_fence(false); });
  return behind;
}

}  // namespace

void pool_engine::deallocate_slowly(stream_ref stream, stream_id id, void* block,
                                    std::size_t bytes) noexcept {
  lane& likely = state_.lanes.guess(id);
  auto const [freed, live_bytes] = state_.lanes.detach(address_of(block), bytes, likely);
  if (freed == nullptr) {
    report_bad_free(*this, block, bytes, live_bytes);
    return;
  }
  range& held = *freed;

  auto const try_freeing = [&] {
    id != 0 && !held.has_claims ? give_to_lane(state_, likely, held, stream, id)
                                : park(held, stream, id);
  };
  if (attempt({.retry = true}, try_freeing)) return;

  // What is left needs no host memory.
  bool const is_in_no_unknown_graph = id != 0 || spoil_capture(stream, device());
  // A last try, so that the report names the cause. It is silent once CUDA has shut down.
  if (!is_in_no_unknown_graph &&
      attempt({.report = "freeing a block, which is now lost,"}, try_freeing))
    return;
  std::scoped_lock const lock{state_.mutex};
  note_possible_devices(state_, stream);
  (is_in_no_unknown_graph ? state_.strays : state_.abandoned).push(held);
  state_.strand_strays();
}

/// Frees a block that has claims on it, or whose stream needs a closer look.
void pool_engine::park(range& block, stream_ref stream, stream_id id) {
  std::optional<examined_stream> const examined = examine_for_free(stream, id, device());
  auto const* const capturing = examined ? examined->capturing() : nullptr;

  std::scoped_lock const lock{state_.mutex};
  examined ? note_devices(state_, *examined) : note_possible_devices(state_, stream);
  address const begin = block.begin;
  block_notes const none;
  block_notes const& notes = block.has_claims ? state_.notes.at(begin) : none;

  if (capturing != nullptr && notes.allocated_in && notes.uses.empty() &&
      capturing->in_capture == notes.allocated_in) {
    state_.branches.add(block, *notes.allocated_in, capturing->line, state_.next_tag,
                        state_.records);
  } else {
    state_.waiting.open(claims_at_free(notes, examined)).ranges.push(block);
  }
  block.has_claims = false;
  state_.notes.erase(begin);
}

void pool_engine::record_use(void* block, stream_ref stream) {
  examined_stream const examined{stream, identify_(stream), device()};
  {
    std::scoped_lock const lock{state_.mutex};
    note_devices(state_, examined);
    for (auto const& each : state_.lanes.all()) {
      std::scoped_lock const lane_lock{each->lock};
      range* const* const found = each->find_live(address_of(block));
      if (found == nullptr) continue;
      claims& uses = state_.notes[address_of(block)].uses;
      (*found)->has_claims = true;
      uses.add(examined);
      return;
    }
  }
  throw std::invalid_argument{
      formatted("record_use: no live block of \"%s\" starts at %p", describe(), block)};
}

}  // namespace millpond::detail
