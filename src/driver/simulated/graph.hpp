#pragma once

#include "driver/simulated/executor.hpp"

#include <cstdint>
#include <variant>
#include <vector>

namespace millpond::detail::simulated {

struct release_callback {
  void (*function)(void*);
  void* context;
};

/// What a capture has recorded. Each stream in the capture is a branch, and the first is zero.
class graph : non_copyable {
 public:
  /// When destroyed, it appends its callbacks to `released`.
  explicit graph(std::vector<release_callback>& released) : released_{released} {}
  ~graph();

  [[nodiscard]] std::uint32_t add_branch() { return branch_count_++; }
  void add_work(std::uint32_t branch, work added);
  /// Returns a number for the point that a branch has reached.
  [[nodiscard]] std::uint32_t add_mark(std::uint32_t branch);
  void add_wait(std::uint32_t branch, std::uint32_t mark);
  void on_release(release_callback callback) { callbacks_.push_back(callback); }

  /// Whether branch zero is behind the work of all the others.
  [[nodiscard]] bool is_joined() const;
  /// Queues the branches side by side after `cursor`, and puts `cursor` behind them.
  void launch(work_cursor& cursor, int device, stream_id stream, executor& runner,
              schedule& queue) const;

 private:
  struct set_mark {};
  struct wait_for_mark {
    std::uint32_t mark;
  };
  struct step {
    std::uint32_t branch;
    std::variant<work, set_mark, wait_for_mark> action;
  };

  /// Goes through the steps, from `branches` as they stand, and has `run` queue each piece of work.
  template <class Run>
  void replay(std::vector<work_cursor>& branches, Run run) const;

  std::vector<release_callback>& released_;
  std::vector<release_callback> callbacks_;
  std::vector<step> steps_;
  std::uint32_t branch_count_ = 0;
  std::uint32_t mark_count_ = 0;
};

}  // namespace millpond::detail::simulated
