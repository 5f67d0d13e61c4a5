#include "adaptors/guarded_block.hpp"
#include "adaptors/live_layers.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"
#include "core/reporting.hpp"
#include "core/sleep_transaction.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "diagnostics/instance_registry.hpp"
#include "ordering/deferred_frees.hpp"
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
#include <memory>
#include <mutex>
#include <shared_mutex>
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
    instance_registry<guard>::join(*this);
  }

  ~guard() override {
    instance_registry<guard>::leave(*this);
    attempt({.report = "checking a guard", .retry = true}, [&] { check(); });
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
    check_guards_at_exit();
    std::shared_lock const no_sleep{sleep_mutex_};
    if (!captured && is_awake(block)) block.fill_as_new();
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

  std::size_t size_of(void* block) noexcept override {
    std::scoped_lock const lock{mutex_};
    auto const found = blocks_.find(address_of(block));
    return found != blocks_.end() && !found->second.free ? found->second.allocation.bytes : 0;
  }

  void record_use(void* block, stream_ref stream) override {
    bool const is_in_graph = captures(stream);
    std::unique_lock lock{mutex_};
    auto const found = blocks_.find(address_of(block));
    if (found == blocks_.end() || found->second.free) refuse_record_use(describe(), block);
    if (!is_in_graph && found->second.front != 0) {
      return deferred_.dependencies_of(found->first).add_use(stream, device());
    }
    found->second.is_used_by_graph = true;
    void* const outer = found->second.outer_block();
    lock.unlock();
    upstream().record_use(outer, stream);
  }

  void trim() override {
    check();
    upstream().trim();
  }

  void prepare(sleep_transaction& change) override {
    if (change_ == &change) return;  // it is in the stack twice
    if (!change.is_wake()) check();
    auto const held = std::make_shared<std::unique_lock<std::shared_mutex>>(sleep_mutex_);
    std::vector<address> asleep;
    {
      std::scoped_lock const lock{mutex_};
      for (auto const& [begin, block] : blocks_) {
        if (!is_awake(block)) asleep.push_back(begin);
      }
    }
    change.at_end([this, held, asleep = std::move(asleep)](bool /*is_committed*/) {
      attempt({.report = "guarding the blocks that have woken", .retry = true},
              [&] { refill_if_awake(asleep); });
      change_ = nullptr;
      held->unlock();
    });
    change_ = &change;
    upstream().prepare(change);
  }

  bool is_asleep(void* block) noexcept override {
    std::scoped_lock const lock{mutex_};
    auto const found = blocks_.find(address_of(block));
    return found != blocks_.end() && !is_awake(found->second);
  }

  memory_usage usage() override {
    memory_usage total = upstream().usage();
    std::scoped_lock const lock{mutex_};
    for (auto const& [begin, block] : blocks_) {
      std::size_t const ours = block.outer_bytes() - (block.free ? 0 : block.allocation.bytes);
      total.live -= std::min(total.live, ours);
      if (!is_awake(block)) total.asleep -= std::min(total.asleep, ours);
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
    give_back_freed_blocks(faults);
    std::shared_lock const no_sleep{sleep_mutex_};
    std::scoped_lock const lock{mutex_};
    for (auto const& [begin, block] : blocks_) {
      if (!block.free && is_awake(block)) block.check_canaries(faults);
    }
    return faults;
  }

 private:
  [[nodiscard]] int home_device() const {
    return device() != any_device ? device() : active_driver().current_device();
  }

  [[nodiscard]] bool is_awake(guarded_block const& block) const noexcept {
    return !upstream().is_asleep(block.outer_block());
  }

  void refill_if_awake(std::vector<address> const& were_asleep) {
    std::scoped_lock const lock{mutex_};
    for (address const begin : were_asleep) {
      auto const found = blocks_.find(begin);
      if (found != blocks_.end() && is_awake(found->second)) found->second.refill_patterns();
    }
  }

  [[nodiscard]] bool captures(stream_ref stream) const {
    if (stream.is_none() || stream.is_legacy()) return false;
    return is_capturing(stream, home_device()) ||
           (stream.is_default() && is_capturing(stream, active_driver().current_device()));
  }

  void* take(stream_ref stream, guarded_block const& block) {
    for (;;) {
      try {
        return adaptor_layer::allocate(stream, block.outer_bytes(), block.alignment);
      } catch (out_of_memory const&) {
        fault_list faults;
        if (!give_back_freed_blocks(faults)) throw;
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
    std::unique_lock lock{mutex_};
    auto ticket = deferred_.ticket_for(block.begin());
    lock.unlock();
    absl::Cleanup pass_on = [&] { forget_and_give_back(stream, block); };
    if (!ticket) return;
    auto& [begin, bytes, behind] = ticket.mapped();

    // Only upstream can keep a block for a graph.
    bool is_for_graph = block.front == 0 || block.is_used_by_graph;
    attempt([&] { is_for_graph = is_for_graph || captures(stream); });
    behind.add_free(stream_ref::none(), device());
    if (is_for_graph && attempt([&] { ticket.mapped().behind.wait(); })) return;
    std::move(pass_on).Cancel();

    // The host waits for this stream alone. Streams from `record_use` put the check off.
    dependencies pending;
    pending.add_free(stream, device());
    behind.add_free(stream, device());
    begin = block.begin();
    bytes = block.outer_bytes();
    lock.lock();
    deferred_.defer(std::move(ticket));
    lock.unlock();
    fault_list faults;
    absl::Cleanup const tell = [&] { send_reports(report_kind::corruption, faults); };
    settle(pending, faults);
    if (exiting) give_back_freed_blocks(faults);
  }

  /// Returns whether there were any.
  bool give_back_freed_blocks(fault_list& faults) {
    std::unique_lock lock{mutex_};
    bool const had_deferred = deferred_.fenced_bytes() + deferred_.unfenced_bytes() != 0;
    dependencies const pending = deferred_.pending_work(true);
    lock.unlock();
    settle(pending, faults);
    return shrink_quarantine(0, faults) || had_deferred;
  }

  /// Waits for `pending`, and checks the freed blocks whose work has ended.
  void settle(dependencies const& pending, fault_list& faults) {
    pending.wait();
    for (;;) {
      std::unique_lock lock{mutex_};
      deferred_.poll();
      auto const ticket = deferred_.collect();
      if (!ticket) return;
      guarded_block const block = blocks_.at(ticket.mapped().memory);
      lock.unlock();
      check_and_quarantine(block, faults);
    }
  }

  void check_and_quarantine(guarded_block const& block, fault_list& faults) {
    stream_ref last_user = block.stream_after_failure();
    absl::Cleanup pass_on = [&] { forget_and_give_back(last_user, block); };
    std::shared_lock no_sleep{sleep_mutex_};
    bool const can_touch = is_awake(block);
    if (can_touch) block.check_canaries(faults);
    if (!can_touch || block.is_used_by_graph || options_.quarantine == 0 || exiting) {
      last_user = stream_ref::none();
      return;
    }
    block.fill_as_freed();
    {
      std::scoped_lock const lock{mutex_};
      quarantine_.push_back(block.begin());
      quarantined_bytes_ += block.outer_bytes();
    }
    std::move(pass_on).Cancel();
    no_sleep.unlock();
    shrink_quarantine(std::max(options_.quarantine, block.outer_bytes()), faults);
  }

  void forget_and_give_back(stream_ref stream, guarded_block const& block) noexcept {
    {
      std::scoped_lock const lock{mutex_};
      blocks_.erase(block.begin());
    }
    give_back(stream, block);
  }

  /// Returns whether it gave any block back.
  bool shrink_quarantine(std::size_t limit, fault_list& faults) {
    for (bool shrunk = false;; shrunk = true) {
      std::shared_lock const no_sleep{sleep_mutex_};
      std::unique_lock lock{mutex_};
      if (quarantined_bytes_ <= limit) return shrunk;
      guarded_block const oldest = blocks_.extract(quarantine_.front()).mapped();
      quarantine_.pop_front();
      quarantined_bytes_ -= oldest.outer_bytes();
      lock.unlock();
      stream_ref last_user = oldest.stream_after_failure();
      absl::Cleanup const release = [&] { give_back(last_user, oldest); };
      if (is_awake(oldest)) oldest.check_unchanged_since_free(faults);
      last_user = stream_ref::none();
    }
  }

  guard_options options_;
  std::shared_mutex sleep_mutex_;  // shared while a block is filled or read, and taken first
  std::atomic<sleep_transaction*> change_{nullptr};
  std::mutex mutex_;
  std::map<address, guarded_block> blocks_;  // live, being freed, or in quarantine
  deferred_frees<address> deferred_;         // being freed
  std::deque<address> quarantine_;           // oldest first
  std::size_t quarantined_bytes_ = 0;
};

named_layer const named{[] {
  return layer_entry{
      .name = "guard",
      .summary = "Reports overruns, writes after free and bad frees, with call stacks.",
      .options = {{"quarantine", option_kind::size,
                   "Freed memory held back to catch late writes (256MiB)."}},
      .make = [](layer_request const& request) {
        return make_guard_layer(request.below,
                                {request.size("quarantine").value_or(guard_options{}.quarantine)});
      }};
}};

}  // namespace

layer_share make_guard_layer(layer_share upstream, guard_options options) {
  return layer_share::make<guard>(std::move(upstream), options);
}

void check_guards() noexcept {
  attempt({.report = "checking a guard"},
          [] { instance_registry<guard>::report_all(report_kind::corruption); });
}

}  // namespace millpond::detail
