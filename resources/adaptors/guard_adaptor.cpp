#include "adaptors/guarded_block.hpp"
#include "adaptors/guards.hpp"
#include "core/forks.hpp"
#include "core/reporting.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "diagnostics/roster.hpp"
#include "ordering/fence.hpp"
#include "ordering/identity.hpp"

#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

namespace millpond::detail {
namespace {

using fault_list = std::vector<std::string>;

/// From then on nothing is held back: no one is left to empty a quarantine.
constinit std::atomic<bool> exiting{false};

/// Call once CUDA has started, so that the check comes before it shuts down.
void check_guards_at_exit() {
  [[maybe_unused]] static int const once = std::atexit([] {
    exiting = true;
    if (!is_forked_child) check_guards();
  });
}

/// Guarded blocks come from upstream and go back to it by synchronous calls, so that they can be
/// filled and read at any time, whatever has become of their streams.
class guard final : public guard_layer {
 public:
  guard(layer_share upstream, guard_options options)
      : guard_layer{std::move(upstream)}, options_{options} {
    roster<guard>::join(*this);
  }

  ~guard() override {
    roster<guard>::leave(*this);
    attempt({.report = "checking a guard"}, [&] { check(); });
    for (address const unchecked : quarantine_) {
      give_back(stream_ref::none(), blocks_.find(unchecked)->second);
    }
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    bool const captured = captures(stream);
    stream_ref const upstream_stream = captured ? stream : stream_ref::none();
    guarded_block block{.allocation = note_call(stream, nullptr, bytes, true),
                        .alignment = alignment,
                        .front = captured ? 0 : std::max(guard_canary_bytes, alignment),
                        .device = access() == memory_access::host ? any_device : home_device()};
    block.allocation.block = pointer_to(address_of(take(upstream_stream, block)) + block.front);
    absl::Cleanup undo = [&] {
      give_back(captured ? stream : block.stream_after_failure(), block);
    };
    if (!captured) block.fill_as_new();
    check_guards_at_exit();
    std::scoped_lock const lock{mutex_};
    blocks_.insert_or_assign(block.begin(), block);
    std::move(undo).Cancel();
    return block.allocation.block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t /*alignment*/) noexcept override {
    attempt({.report = "freeing a guarded block"}, [&] {
      if (auto const freed = mark_freed(note_call(stream, block, bytes, true))) {
        finish_free(stream, *freed);
      }
    });
  }

  void record_use(void* block, stream_ref stream) override {
    std::unique_lock lock{mutex_};
    if (auto const found = blocks_.find(address_of(block)); found != blocks_.end()) {
      found->second.used_on_other_streams = true;
      block = found->second.outer_block();
    }
    lock.unlock();
    upstream().record_use(block, stream);
  }

  void trim() override {
    check();
    upstream().trim();
  }

  memory_usage usage() override {
    memory_usage total = upstream().usage();
    std::scoped_lock const lock{mutex_};
    for (auto const& [begin, block] : blocks_) {
      std::size_t const ours = block.outer_bytes() - (block.free ? 0 : block.allocation.bytes);
      total.live -= std::min(total.live, ours);
    }
    return total;
  }

  [[nodiscard]] std::string name() const override {
    if (options_.quarantine == guard_options{}.quarantine) return "guard";
    return absl::StrCat("guard(quarantine=", memory_amount{options_.quarantine}.describe(), ")");
  }

  std::size_t check() override {
    refuse_if_parents(*this);
    fault_list const faults = take_faults();
    send_reports(report_kind::corruption, faults);
    return faults.size();
  }

  fault_list take_faults() {
    fault_list faults;
    shrink_quarantine(0, faults);
    std::scoped_lock const lock{mutex_};
    for (auto const& [begin, block] : blocks_) {
      if (!block.free) block.check_canaries(faults);
    }
    return faults;
  }

 private:
  [[nodiscard]] int home_device() const {
    return device() != any_device ? device() : active_driver().current_device();
  }

  [[nodiscard]] bool captures(stream_ref stream) const {
    return !stream.is_none() && is_capturing(stream, home_device());
  }

  /// A fence, unlike synchronising, also covers the legacy work that a blocking stream is behind.
  void wait_for(stream_ref stream) const {
    if (stream.is_none()) return;
    fence::after(locate(stream, home_device())).wait_on_host();
    // A default stream may also mean the current device's.
    int const current = active_driver().current_device();
    if (stream.is_default() && current != home_device() && !is_capturing(stream, current)) {
      fence::after({current, stream}).wait_on_host();
    }
  }

  void* take(stream_ref stream, guarded_block const& block) {
    for (;;) {
      try {
        return adaptor_layer::allocate(stream, block.outer_bytes(), block.alignment);
      } catch (out_of_memory const&) {
        fault_list faults;
        if (!shrink_quarantine(0, faults)) throw;
        send_reports(report_kind::corruption, faults);
      }
    }
  }

  void give_back(stream_ref stream, guarded_block const& block) noexcept {
    upstream().deallocate(stream, block.outer_block(), block.outer_bytes(), block.alignment);
  }

  /// Reports a bad free, and returns nothing for it.
  std::optional<guarded_block> mark_freed(tracked_allocation const& call) {
    std::optional<guarded_block> nearest;
    {
      std::scoped_lock const lock{mutex_};
      if (auto const after = blocks_.upper_bound(address_of(call.block));
          after != blocks_.begin()) {
        guarded_block& block = std::prev(after)->second;
        if (block.allocation.block == call.block && block.allocation.bytes == call.bytes &&
            !block.free) {
          block.free = call;
          return block;
        }
        nearest = block;
      }
    }
    report_ignored_free(describe_bad_free(call, nearest ? &*nearest : nullptr));
    return std::nullopt;
  }

  void finish_free(stream_ref stream, guarded_block const& block) {
    fault_list faults;
    absl::Cleanup const tell = [&] { send_reports(report_kind::corruption, faults); };
    absl::Cleanup pass_on = [&] {
      {
        std::scoped_lock const lock{mutex_};
        blocks_.erase(block.begin());
      }
      give_back(stream, block);
    };
    if (block.front == 0 || captures(stream)) return;
    wait_for(stream);
    stream_ref const given = std::exchange(stream, block.stream_after_failure());
    block.check_canaries(faults);
    // Only upstream knows when the other streams have done with it.
    if (block.used_on_other_streams || options_.quarantine == 0 || exiting) {
      stream = given;
      return;
    }
    block.fill_as_freed();
    {
      std::scoped_lock const lock{mutex_};
      quarantine_.push_back(block.begin());
      quarantined_bytes_ += block.outer_bytes();
    }
    std::move(pass_on).Cancel();
    shrink_quarantine(std::max(options_.quarantine, block.outer_bytes()), faults);
  }

  /// Returns whether it gave any block back.
  bool shrink_quarantine(std::size_t limit, fault_list& faults) {
    for (bool shrunk = false;; shrunk = true) {
      std::unique_lock lock{mutex_};
      if (quarantined_bytes_ <= limit) return shrunk;
      guarded_block const oldest = blocks_.extract(quarantine_.front()).mapped();
      quarantine_.pop_front();
      quarantined_bytes_ -= oldest.outer_bytes();
      lock.unlock();
      stream_ref last_user = oldest.stream_after_failure();
      absl::Cleanup const release = [&] { give_back(last_user, oldest); };
      oldest.check_unchanged_since_free(faults);
      last_user = stream_ref::none();
    }
  }

  guard_options options_;
  std::mutex mutex_;
  std::map<address, guarded_block> blocks_;  // live, being freed, or in quarantine
  std::deque<address> quarantine_;           // oldest first
  std::size_t quarantined_bytes_ = 0;
};

}  // namespace

layer_share make_guard_layer(layer_share upstream, guard_options options) {
  return layer_share::make<guard>(std::move(upstream), options);
}

void check_guards() noexcept {
  attempt({.report = "checking a guard"},
          [] { roster<guard>::report_all(report_kind::corruption); });
}

}  // namespace millpond::detail
