#include "pools/sleep/sleep_state.hpp"

#include "core/format.hpp"
#include "core/sleep_transaction.hpp"
#include "driver/host_memory.hpp"
#include "driver/peer_registry.hpp"
#include "pools/engine/pool_engine.hpp"
#include "upstream/export_lease.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>

#include <span>
#include <stdexcept>

namespace millpond::detail {
namespace {

constexpr on_failure insist{.report = "taking a page off the device", .retry = true};

/// Returns false if the device is full.
bool put_on_device(int device, lent_page& page) {
  driver& cuda = active_driver();
  std::optional<page_handle> const made = cuda.create_page(device, page.at.size());
  if (!made) return false;
  absl::Cleanup release = [&] { attempt(insist, [&] { cuda.release_page(device, *made); }); };
  try {
    cuda.map(device, page.at.begin, page.at.size(), *made);
    absl::Cleanup unmap = [&] {
      attempt(insist, [&] { cuda.unmap(device, page.at.begin, page.at.size()); });
    };
    cuda.grant_access(device, page.at.begin, page.at.size());
    std::move(unmap).Cancel();
  } catch (out_of_memory const&) {
    return false;
  }
  std::move(release).Cancel();
  page.handle = *made;
  return true;
}

/// Only the first `mapped` of the loan's pages are on the device.
void take_off_device(int device, page_loan& loan, std::size_t mapped) noexcept {
  for (lent_page const& page : std::span{loan.pages()}.first(mapped)) {
    attempt(insist, [&] { active_driver().unmap(device, page.at.begin, page.at.size()); });
    attempt(insist, [&] { active_driver().release_page(device, page.handle); });
  }
  static_cast<void>(loan.set_resident(false));
}

}  // namespace

bool sleep_state::move(phase from, phase to) noexcept {
  std::scoped_lock const lock{mutex_};
  return phase_.compare_exchange_strong(from, to);
}

void sleep_state::prepare_sleep(sleep_transaction& change) {
  bool const keeps = change.options().keep;
  change.at_end([this, keeps](bool is_committed) {
    finish_sleep(is_committed);
    if (std::scoped_lock const lock{mutex_}; is_committed && !keeps) saved_.forget_contents();
  });
  if (!move(phase::awake, phase::falling_asleep)) return;

  int const device = engine_->device();
  loan_.emplace(engine_->heap(), *engine_->space(),
                peer_registry::instance().peers_at_work(device));
  for (lent_page const& page : loan_->pages()) {
    if (!is_mapped_by_another_process(page.at)) continue;
    throw std::logic_error{formatted(
        "%s cannot sleep: another process has mapped its page at %#x, and must let go of it first",
        subject(), page.at.begin)};
  }
  if (keeps && !saved_.save(device, loan_->pages())) {
    throw out_of_memory{
        {.stack = engine_->describe(),
         .requested = used_bytes(loan_->pages()),
         .cause = formatted("no room to save %s: %s", subject(), pinning_shortage())}};
  }
}

void sleep_state::finish_sleep(bool is_committed) noexcept {
  if (phase_ != phase::falling_asleep) return;
  if (is_committed) {
    take_off_device(engine_->device(), *loan_, loan_->pages().size());
    saved_.commit();
  } else {
    saved_.roll_back();
    loan_.reset();
  }
  move(phase::falling_asleep, is_committed ? phase::asleep : phase::awake);
}

void sleep_state::prepare_wake(sleep_transaction& change) {
  change.at_end([this](bool is_committed) { finish_wake(is_committed); });
  if (!move(phase::asleep, phase::waking)) return;
  absl::Cleanup undo = [this] { move(phase::waking, phase::asleep); };
  engine_->pool_engine::trim();
  loan_->drop_freed();
  restore();
  std::move(undo).Cancel();
}

/// Each page is filled while the next is being made.
void sleep_state::restore() {
  int const device = engine_->device();
  std::span<lent_page> const pages = loan_->pages();
  std::size_t needed = 0;
  for (lent_page const& page : pages) needed += page.at.size();
  // An integrated device can give more than it calls free.
  bool const may_fit = active_driver().properties(device).is_integrated ||
                       needed <= active_driver().free_memory(device);
  if (!may_fit || !loan_->set_resident(true)) throw_no_room_to_wake(needed);

  std::size_t placed = 0;
  absl::Cleanup undo = [&] { take_off_device(device, *loan_, placed); };
  copy_queue copies{device};
  for (; placed < pages.size() && put_on_device(device, pages[placed]);) {
    for (byte_range const part : pages[placed++].used) saved_.restore(copies, part);
  }
  copies.finish();
  if (placed == pages.size()) return std::move(undo).Cancel();
  std::move(undo).Invoke();
  throw_no_room_to_wake(needed);
}

void sleep_state::finish_wake(bool is_committed) noexcept {
  if (phase_ != phase::waking) return;
  if (is_committed) {
    loan_.reset();
    saved_.forget_contents();
  } else {
    take_off_device(engine_->device(), *loan_, loan_->pages().size());
  }
  move(phase::waking, is_committed ? phase::awake : phase::asleep);
}

void sleep_state::trim() {
  std::scoped_lock const lock{mutex_};
  if (phase_ == phase::asleep) {
    loan_->drop_freed();
    saved_.shrink_to(loan_->pages());
  } else if (phase_ == phase::awake) {
    saved_.shrink_to({});
  }
}

std::string sleep_state::subject() const {
  return tag_.empty() ? "the untagged memory"
                      : formatted("the tag \"%s\"", std::string{tag_.name()});
}

void sleep_state::refuse_request() const {
  throw std::logic_error{
      formatted("%s of \"%s\" is asleep: wake it first", subject(), engine_->describe())};
}

void sleep_state::throw_no_room_to_wake(std::size_t bytes) const {
  shortage facts{.stack = engine_->describe(),
                 .requested = bytes,
                 .device_free = active_driver().free_memory(engine_->device()),
                 .cause = formatted("no room to wake %s, which stays asleep", subject())};
  heap_guard const lock{engine_->heap()};
  facts.reserved = engine_->heap().budget()->reserved;
  facts.cap = engine_->heap().cap();
  throw out_of_memory{std::move(facts)};
}

}  // namespace millpond::detail
