#include "c/thread_stack.hpp"

#include "c/per_thread.hpp"
#include "core/stack_changes.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/driver/device.hpp>

#include <utility>

namespace millpond::detail {
namespace {

void drop_threads_stack() noexcept {
  if (this_threads_stack.is_busy) return;
  thread_stack dropped = std::exchange(this_threads_stack, {});
  end_use(dropped.use);
}

struct drop_at_thread_end : non_copyable {
  ~drop_at_thread_end() { drop_threads_stack(); }
};

[[gnu::constructor]] void listen_for_stack_changes() { on_stack_change(&drop_threads_stack); }

}  // namespace

call_use::call_use(layer& stack, std::uint64_t generation, int installed_on) {
  bool const is_only_device = installed_on == 0 && device_count() == 1;
  take_over_if([&](layer const& own) { return &own == &stack; });
  if (call_.use.stack == nullptr) call_.use = use_stack(stack, generation);
  if (installed_on == any_device) return;
  call_.installed_in = generation;
  call_.device = installed_on;
  call_.is_only_device = is_only_device;
}

call_use::call_use(void* block) noexcept {
  take_over_if([&](layer& own) { return own.size_of(block) != 0; });
  if (call_.use.stack == nullptr) call_.use = use_stack_that_has(block);
}

void call_use::take_over_if(auto serves) noexcept {
  thread_stack& own = this_threads_stack;
  if (own.is_busy || own.use.stack == nullptr) return;
  if (own.use.lasts_for != stack_generation) {
    drop_threads_stack();
  } else if (serves(*own.use.stack)) {
    call_ = std::exchange(own, {});
  }
}

call_use::~call_use() {
  if (!this_threads_stack.is_busy && call_.use.lasts_for == stack_generation &&
      attempt([] { per_thread<drop_at_thread_end>(); })) {
    std::swap(call_, this_threads_stack);
  }
  end_use(call_.use);
}

}  // namespace millpond::detail
