#pragma once

#include "c/known_stacks.hpp"
#include "core/non_copyable.hpp"

#include <millpond/core/layer.hpp>

#include <cstdint>

namespace millpond::detail {

/// The known stack that a thread used last. It goes on using that between calls, so that the hot
/// path needs no lock and writes nothing shared. So a stack that is replaced or released lives
/// until each thread that used it last has made another call or ended.
struct thread_stack {
  stack_use use;
  /// Unless zero, the `stack_generation` in which this was the stack of `device`.
  std::uint64_t installed_in = 0;
  int device = 0;
  bool is_only_device = false;
  /// Set within a call on the stack, where a callback may come back in. Nothing here changes then.
  bool is_busy = false;
};

inline thread_local constinit thread_stack this_threads_stack;

/// The use of a known stack for one call off the hot path. It is the thread's own if that serves,
/// and otherwise takes its place if it may.
class call_use : non_copyable {
 public:
  /// To allocate. `stack` had an owner in `generation`, as the stack of a device unless that is
  /// `any_device`.
  call_use(layer& stack, std::uint64_t generation, int installed_on);
  /// Of the stack that has a live block there.
  explicit call_use(void* block) noexcept;
  ~call_use();

  /// Null if there is no such known stack.
  [[nodiscard]] layer* stack() const noexcept { return call_.use.stack; }
  void count_blocks(int change) noexcept { call_.use.blocks += change; }

 private:
  void take_over_if(auto serves) noexcept;

  thread_stack call_;
};

}  // namespace millpond::detail
