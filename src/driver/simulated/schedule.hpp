#pragma once

#include "driver/simulated/clock.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace millpond::detail::simulated {

/// Where a stream, or a branch of a launched graph, stands.
struct work_cursor {
  clock behind;                        ///< What its next work comes after.
  std::optional<std::uint32_t> chain;  ///< Taken with its first work.
};

/// Work that does not end until it is released, or until the host waits for it.
struct stall {
  moment at;
  bool released = false;
  bool forced = false;
};

/// The queued work of all devices. It takes effect only when the host waits for it.
class schedule {
 public:
  /// Appends work that has no effect yet.
  moment advance(work_cursor& cursor);
  /// Gives the work that `advance` has just returned its effect.
  void defer(moment work, std::function<void()> effect);
  /// The cursor gets no more work. What it has stays pending.
  void retire(work_cursor& cursor);
  void hold(std::shared_ptr<stall> held) { stalls_.push_back(std::move(held)); }

  /// What the host has waited for.
  [[nodiscard]] clock const& finished() const noexcept { return finished_; }
  /// All the work so far.
  [[nodiscard]] clock const& queued() const noexcept { return queued_; }
  [[nodiscard]] bool is_stalled(clock const& work) const;

  void finish(clock const& work);
  /// Lets all work take effect, as a device may at any time, without the host's knowing.
  void run_ahead() { run(queued_); }

 private:
  struct deferred {
    std::uint64_t tick;
    std::function<void()> effect;
  };

  [[nodiscard]] std::uint32_t take_chain(clock const& behind);
  void run(clock const& work);

  std::uint64_t now_ = 0;
  clock queued_;
  clock finished_;
  std::vector<std::deque<deferred>> chains_;
  std::vector<std::uint32_t> retired_chains_;
  std::size_t pending_effects_ = 0;
  std::vector<std::shared_ptr<stall>> stalls_;
};

}  // namespace millpond::detail::simulated
