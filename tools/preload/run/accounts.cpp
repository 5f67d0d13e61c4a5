#include "preload/run/accounts.hpp"

#include "core/immortal.hpp"
#include "preload/run/block_log.hpp"
#include "preload/run/idle_memory.hpp"
#include "preload/run/process.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

namespace millpond::run {
namespace {

using detail::address_of;

/// The thread's own label, if it has one.
label label_for(memory_kind kind) {
  auto const named = [](char const* name) {
    scoped_label const alone{label{}};
    scoped_label const scope{name};
    return current_label();
  };
  static std::array const labels{
      label{},         named("pitched"), named("array"), named("stream-ordered"),
      named("mapped"), named("managed"), named("pinned")};
  label const own = current_label();
  return own.empty() ? labels[static_cast<std::size_t>(kind)] : own;
}

/// Keeps the slow steps that follow a new peak to a few hundred in all.
bool has_grown_much(std::size_t before, std::size_t now) { return now > before + (before / 16); }

void read_device(int device, std::size_t live_bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  std::optional<context> const current = find_context();
  if (!current || current->device != device || read_memory_info(free, total) != CUDA_SUCCESS)
    return;
  place_figures& figures = this_process().figures->places[device];
  std::atomic_ref{figures.seen_bytes} = live_bytes + idle_bytes(device);
  std::atomic_ref{figures.used_bytes} = total - free;
}

tracked_allocation as_allocation(block_record const& record) {
  return {
      .block = record.block, .bytes = record.bytes, .label = record.label, .stack = record.caller};
}

/// Under the lock.
void count_call() noexcept {
  std::atomic<std::uint64_t>& calls = this_process().figures->calls;
  calls.store(calls + 1, std::memory_order_relaxed);
}

void* no_call() { return nullptr; }

}  // namespace

accounts& the_accounts() { return detail::immortal<accounts>(); }

place_layers const& accounts::layers_for(request const& wanted) {
  bool const is_limited = wanted.place != host_place && wanted.kind != memory_kind::managed;
  auto& made = accounts_[wanted.place].layers[is_limited ? 1 : 0];
  if (made == nullptr) [[unlikely]] {
    std::scoped_lock const lock{making_layers_};
    if (made == nullptr) made = new place_layers{wanted.place, is_limited};
  }
  return *made;
}

void* accounts::allocate(stream_ref stream, request const& wanted, real_call call) {
  block_record record{wanted, nullptr, label_for(wanted.kind)};
  scoped_label const labelled{record.label};
  scoped_call_stack const from{wanted.caller};
  try {
    record.block = layers_for(wanted).allocate(stream, wanted.bytes, wanted.alignment, [&] {
      void* const block = call();
      // A block that was known there was freed unseen, as by a node of a graph.
      deallocate(stream_ref::none(), block, &no_call);
      return block;
    });
  } catch (out_of_memory const&) {
    note_failure(wanted.place);
    throw;
  }
  detail::attempt([&] { add(record); });  // the program has its block either way
  return record.block;
}

std::optional<block_record> accounts::deallocate(stream_ref stream, void* block,
                                                 real_call call) noexcept {
  // It is forgotten first, since another thread may be given the address as soon as it is free.
  std::optional<block_record> const record = take(block);
  if (record) {
    layers_for(*record).deallocate(stream, block, record->bytes, record->alignment, call);
  } else {
    call();
  }
  return record;
}

void* accounts::grow(stream_ref stream, void* block, std::size_t new_bytes, real_call call) {
  std::optional<block_record> record = take(block);
  if (!record) return call();
  absl::Cleanup const keep = [&] { detail::attempt([&] { add(*record); }); };
  void* const grown =
      layers_for(*record).grow(stream, block, record->bytes, new_bytes, record->alignment, call);
  if (grown != nullptr) {
    record->block = grown;
    record->bytes = new_bytes;
  }
  return grown;
}

std::optional<block_record> accounts::find(void* block) noexcept {
  std::scoped_lock const lock{lock_};
  block_record const* const found = blocks_.find(address_of(block));
  return found != nullptr ? std::optional{*found} : std::nullopt;
}

void accounts::add(block_record record) {
  process_figures& figures = *this_process().figures;
  std::unique_lock lock{lock_};
  record.serial = ++serial_;
  blocks_.insert_or_assign(address_of(record.block), record);
  count_call();
  account& own = accounts_[record.place];
  own.live += record.bytes;
  if (record.kind == memory_kind::managed) own.managed += record.bytes;
  if (own.live <= figures.places[record.place].peak) return;

  figures.places[record.place].peak = own.live;
  own.peak_serial = record.serial;
  own.freed_since_peak.clear();
  if (record.place == host_place || !has_grown_much(own.read_at, own.live)) return;
  own.read_at = own.live;
  std::size_t const on_device = own.live - own.managed;
  lock.unlock();
  read_device(record.place, on_device);
}

std::optional<block_record> accounts::take(void* block) noexcept {
  std::scoped_lock const lock{lock_};
  block_record const* const found = blocks_.find(address_of(block));
  if (found == nullptr) return std::nullopt;
  block_record const record = *found;
  blocks_.erase(address_of(block));
  count_call();
  account& own = accounts_[record.place];
  own.live -= record.bytes;
  if (record.kind == memory_kind::managed) own.managed -= record.bytes;
  if (record.serial <= own.peak_serial)
    detail::attempt([&] { own.freed_since_peak.push_back(record); });
  return record;
}

/// A program that runs out of memory may well end in `abort`, so its peak is saved now.
void accounts::note_failure(int place) noexcept {
  std::unique_lock lock{lock_};
  place_figures& figures = this_process().figures->places[place];
  ++figures.failures;
  if (!has_grown_much(accounts_[place].saved_peak, figures.peak)) return;
  lock.unlock();
  detail::attempt([&] { save_peaks(); });
}

void accounts::abandon(context_id ended) {
  std::vector<void*> lost;
  {
    std::scoped_lock const lock{lock_};
    blocks_.for_each([&](block_record const& record) {
      if (record.context != ended) return;
      lost.push_back(record.block);
      if (this_process().finds_leaks)
        accounts_[record.place].abandoned.push_back(as_allocation(record));
    });
  }
  for (void* const block : lost) deallocate(stream_ref::none(), block, &no_call);
}

std::size_t accounts::limited_bytes(int device) {
  place_layers const* const layers = accounts_[device].layers[1];
  return layers != nullptr ? layers->limited_bytes() : 0;
}

std::vector<tracked_allocation> accounts::take_live_at_peak(int place) {
  std::vector<tracked_allocation> found;
  std::scoped_lock const lock{lock_};
  account& own = accounts_[place];
  std::size_t const peak = this_process().figures->places[place].peak;
  if (std::exchange(own.saved_peak, peak) == peak) return found;
  std::ranges::transform(own.freed_since_peak, std::back_inserter(found), &as_allocation);
  blocks_.for_each([&](block_record const& record) {
    if (record.place == place && record.serial <= own.peak_serial)
      found.push_back(as_allocation(record));
  });
  return found;
}

void accounts::save_peaks() {
  std::scoped_lock const one_at_a_time{saving_};
  for (int place = 0; place <= host_place; ++place)
    write_block_log(peak_infix, place, take_live_at_peak(place));
}

void accounts::save_what_is_left() {
  std::scoped_lock const one_at_a_time{saving_};
  for (int place = 0; place <= host_place; ++place) {
    std::unique_lock lock{lock_};
    std::vector<tracked_allocation> left = accounts_[place].abandoned;
    lock.unlock();
    for (place_layers const* const layers : accounts_[place].layers) {
      if (layers == nullptr) continue;
      std::ranges::copy_if(layers->outstanding(), std::back_inserter(left),
                           [](tracked_allocation const& block) { return !block.exempt; });
    }
    write_block_log(left_infix, place, left);
  }
}

}  // namespace millpond::run
