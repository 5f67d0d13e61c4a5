#include "testing/ledger.hpp"

#include "core/call_watchers.hpp"
#include "core/immortal.hpp"

#include <algorithm>

namespace millpond::detail {

ledger::scope::scope(std::size_t limit) : ledger_{immortal<ledger>()}, limit_{limit} {
  call_watcher& watcher = ledger_watcher();
  std::scoped_lock const lock{ledger_.mutex_};
  first_serial_ = ledger_.next_serial_;
  ledger_.scopes_.push_back(this);
  set_call_watcher(watcher_place::leak_check, &watcher);
}

ledger::scope::~scope() {
  std::scoped_lock const lock{ledger_.mutex_};
  std::erase(ledger_.scopes_, this);
  if (!ledger_.scopes_.empty()) return;
  set_call_watcher(watcher_place::leak_check, nullptr);
  ledger_.entries_.clear();
}

std::vector<tracked_allocation> ledger::scope::live() const {
  std::scoped_lock const lock{ledger_.mutex_};
  return ledger_.since(first_serial_);
}

std::vector<tracked_allocation> ledger::scope::take_live() {
  std::scoped_lock const lock{ledger_.mutex_};
  std::vector<tracked_allocation> blocks = ledger_.since(first_serial_);
  for (auto& [where, block] : ledger_.entries_) {
    if (block.serial >= first_serial_) block.allocation.exempt = true;
  }
  return blocks;
}

std::size_t ledger::scope::peak() const {
  std::scoped_lock const lock{ledger_.mutex_};
  return peak_;
}

std::vector<tracked_allocation> ledger::scope::take_excess() {
  std::scoped_lock const lock{ledger_.mutex_};
  return std::exchange(excess_, {});
}

void ledger::add(entry added) {
  std::scoped_lock const lock{mutex_};
  if (scopes_.empty()) return;
  if (added.serial == 0) added.serial = next_serial_++;
  entries_.insert_or_assign({added.allocation.block, added.allocation.bytes}, added);
  for (scope* const open : scopes_) {
    if (added.serial >= open->first_serial_) open->live_bytes_ += added.allocation.bytes;
  }
  // The sums are right even if this throws.
  for (scope* const open : scopes_) {
    if (open->peak_ <= open->limit_ && open->live_bytes_ > open->limit_) {
      open->excess_ = since(open->first_serial_);
    }
    open->peak_ = std::max(open->peak_, open->live_bytes_);
  }
}

std::optional<ledger::entry> ledger::take(void* block, std::size_t bytes) {
  std::scoped_lock const lock{mutex_};
  auto const taken = entries_.extract({block, bytes});
  if (!taken) return std::nullopt;
  for (scope* const open : scopes_) {
    if (taken.mapped().serial >= open->first_serial_) open->live_bytes_ -= bytes;
  }
  return taken.mapped();
}

std::vector<tracked_allocation> ledger::since(std::uint64_t serial) const {
  std::vector<tracked_allocation> blocks;
  for (auto const& [where, block] : entries_) {
    if (block.serial >= serial) blocks.push_back(block.allocation);
  }
  return blocks;
}

}  // namespace millpond::detail
