#pragma once

#include "core/address.hpp"
#include "ordering/dependencies.hpp"
#include "ordering/device_wait.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>

namespace millpond::detail {

/// Freed memory that is not yet safe for every stream. `Memory` is however its resource names it.
/// The caller locks.
///
/// Entries queue up behind what each waits for next. A stream's fences pass in order, so only the
/// head of a queue is polled, and a call costs no more when many entries are pending.
template <class Memory>
class deferred_frees {
 public:
  struct entry {
    Memory memory{};
    std::size_t bytes = 0;
    dependencies behind;
  };
  /// Owns one entry, as its `mapped()`. An empty one is false.
  using ticket = typename std::multimap<blocker, entry>::node_type;

  /// The only step of deferring that needs host memory.
  [[nodiscard]] static ticket make_ticket() {
    std::multimap<blocker, entry> maker;
    return maker.extract(maker.emplace(blocker{}, entry{}));
  }

  /// What a live block will wait for once it is freed.
  [[nodiscard]] dependencies& dependencies_of(address block) {
    auto found = of_live_blocks_.find(block);
    if (found == of_live_blocks_.end()) found = of_live_blocks_.emplace(block, make_ticket()).first;
    return found->second.mapped().behind;
  }
  [[nodiscard]] bool has_dependencies(address block) const noexcept {
    return !of_live_blocks_.empty() && of_live_blocks_.contains(block);
  }
  /// For a block that is being freed, with those dependencies. Empty if it has none and the host is
  /// out of memory: see `wait_in_place_of_deferring`.
  [[nodiscard]] ticket ticket_for(address block) noexcept {
    if (auto found = of_live_blocks_.extract(block)) return std::move(found.mapped());
    ticket made;
    attempt([&] { made = make_ticket(); });
    return made;
  }

  void defer(ticket freed) noexcept {
    freed.key() = freed.mapped().behind.next();
    bytes_[freed.key().kind] += freed.mapped().bytes;
    entries_.insert(std::move(freed));
  }

  /// Finds out what is over. Of the queues of each kind it polls `most_queues`, taking them in
  /// turn.
  void poll(std::size_t most_queues = all_queues) {
    if (unfenced_bytes() != 0) {
      std::uint64_t const progress = device_wait_progress();
      if (std::exchange(device_waits_seen_, progress) != progress) {
        for (auto const kind : {blocker::unfenced, blocker::kept}) poll_queues(kind, all_queues);
      }
    }
    for (auto const kind : {blocker::graph, blocker::graph_of_group, blocker::fences_then_kept,
                            blocker::several_streams, blocker::one_stream}) {
      if (bytes_[kind] != 0) poll_queues(kind, most_queues);
    }
  }

  // Each of the next four removes one entry, or returns an empty ticket.

  /// One that has been found safe for all.
  [[nodiscard]] ticket collect() noexcept { return take(entries_.find(blocker{})); }

  /// One that is behind nothing but the work of `stream`, and so is safe in order on it.
  [[nodiscard]] ticket collect_own(stream_id stream) noexcept {
    for (auto const kind : {blocker::one_stream, blocker::unfenced, blocker::kept}) {
      if (ticket own = take(entries_.find({kind, stream}))) return own;
    }
    return {};
  }

  /// One that earlier graphs in the group of `taker` have finished with.
  [[nodiscard]] ticket collect_for_group(capture const& taker) {
    auto const [first, last] =
        entries_.equal_range({blocker::graph_of_group, address_of(taker.hold.get())});
    auto const found = std::find_if(
        first, last, [&](auto& each) { return each.second.behind.may_pass_to(taker); });
    return take(found != last ? found : entries_.end());
  }

  /// One that is behind fences, which `stream` is made to wait for. It chooses one whose memory
  /// `is_preferred`, if there is any.
  template <class Predicate>
  [[nodiscard]] ticket inherit(device_stream stream, Predicate is_preferred) {
    auto const last = entries_.lower_bound({blocker::unfenced});
    if (entries_.begin() == last) return {};
    auto chosen = std::find_if(entries_.begin(), last,
                               [&](auto const& each) { return is_preferred(each.second.memory); });
    if (chosen == last) chosen = entries_.begin();
    chosen->second.behind.wait_on(stream);
    return take(chosen);
  }

  /// What to `wait` for, with no lock held, so that the next `poll` finds the entries safe that are
  /// behind fences; and, if asked, the unfenced ones.
  [[nodiscard]] dependencies pending_work(bool unfenced_too) const {
    dependencies all;
    auto const last = entries_.lower_bound({unfenced_too ? blocker::graph : blocker::unfenced});
    for (auto each = entries_.begin(); each != last; ++each) all.add_work_of(each->second.behind);
    return all;
  }

  /// For a resource's end. Returns a graph that must be released first, or else null once it has
  /// waited for all the work that any block, freed or live, is known to be behind.
  [[nodiscard]] graph_hold_ptr wait_unless_held() const {
    dependencies all;
    graph_hold_ptr graph;
    auto const add = [&](dependencies const& behind) {
      if (!graph) graph = behind.live_graph();
      if (!graph) all.add_work_of(behind);
    };
    for (auto const& each : entries_) add(each.second.behind);
    for (auto const& each : of_live_blocks_) add(each.second.mapped().behind);
    if (!graph) all.wait();
    return graph;
  }

  /// Calls `visit(Memory const&)` on each entry.
  template <class Visit>
  void for_each(Visit visit) const {
    for (auto const& each : entries_) visit(each.second.memory);
  }

  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  /// With those that are safe already.
  [[nodiscard]] std::size_t fenced_bytes() const noexcept {
    return bytes_[blocker::nothing] + bytes_[blocker::one_stream] +
           bytes_[blocker::several_streams];
  }
  /// With those that are kept.
  [[nodiscard]] std::size_t unfenced_bytes() const noexcept {
    return bytes_[blocker::unfenced] + kept_bytes();
  }
  [[nodiscard]] std::size_t kept_bytes() const noexcept {
    return bytes_[blocker::kept] + bytes_[blocker::fences_then_kept];
  }
  [[nodiscard]] std::size_t graph_bytes() const noexcept {
    return bytes_[blocker::graph] + bytes_[blocker::graph_of_group];
  }
  [[nodiscard]] std::size_t lost_bytes() const noexcept { return bytes_[blocker::lost]; }

  static constexpr std::size_t all_queues = std::numeric_limits<std::size_t>::max();

 private:
  using iterator = typename std::multimap<blocker, entry>::iterator;

  ticket take(iterator position) noexcept {
    if (position == entries_.end()) return {};
    bytes_[position->first.kind] -= position->second.bytes;
    return entries_.extract(position);
  }

  void poll_queues(blocker::kind_type kind, std::size_t most_queues) {
    std::uint64_t& next_id = next_to_poll_[kind];
    std::uint64_t const first_id = next_id;
    for (bool has_wrapped = false; most_queues != 0;) {
      auto head = entries_.lower_bound({kind, next_id});
      if (head == entries_.end() || head->first.kind != kind) {
        if (std::exchange(has_wrapped, true)) return;
        next_id = 0;
        continue;
      }
      blocker const queue = head->first;
      if (has_wrapped && queue.id >= first_id) return;
      while (head != entries_.end() && head->first == queue &&
             head->second.behind.poll() != queue) {
        defer(take(head++));
      }
      next_id = queue.id + 1;
      --most_queues;
    }
  }

  std::multimap<blocker, entry> entries_;  // each queue oldest first
  std::unordered_map<address, ticket> of_live_blocks_;
  std::array<std::size_t, blocker::kind_count> bytes_{};
  std::array<std::uint64_t, blocker::kind_count> next_to_poll_{};
  std::uint64_t device_waits_seen_ = 0;
};

/// For a resource's end: calls `wait`, which is as `deferred_frees::wait_unless_held`. If a graph
/// holds the resource's memory, returns true and has `end_again` called once the graph has gone.
template <class Wait, class End>
[[nodiscard]] bool outlives_owners(Wait wait, End end_again) noexcept {
  bool is_put_off = false;
  attempt({.report = "waiting for a resource's work to end", .retry = true}, [&] {
    while (!is_put_off) {
      graph_hold_ptr const graph = wait();
      if (!graph) return;
      is_put_off = graph->when_released(end_again);
    }
  });
  return is_put_off;
}

}  // namespace millpond::detail
