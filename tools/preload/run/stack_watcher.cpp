#include "preload/run/stack_watcher.hpp"

#include "core/call_watchers.hpp"
#include "core/immortal.hpp"
#include "preload/run/accounts.hpp"
#include "preload/run/idle_memory.hpp"
#include "preload/run/process.hpp"

#include <millpond/core/find_layer.hpp>
#include <millpond/upstream/managed_resource.hpp>
#include <millpond/upstream/pinned_resource.hpp>

namespace millpond::run {
namespace {

using detail::layer;
using detail::run_watcher;

constinit std::atomic<bool> has_stopped{false};

/// Empty for pageable memory, and for a stack over the program's own resource or region, whose
/// memory is counted where that gets it.
std::optional<request> request_to(layer& stack) {
  if (has_stopped || !stack.knows_sizes()) return std::nullopt;
  if (stack.access() == memory_access::device) return request{stack.device()};
  if (detail::find_layer_in<pinned_resource>(stack) != nullptr)
    return request{host_place, memory_kind::pinned};
  if (detail::find_layer_in<managed_resource>(stack) != nullptr)
    return request{stack.device(), memory_kind::managed};
  return std::nullopt;
}

/// A framework asks for each tensor, and its native frames are most of the cost. But they tell
/// whose a leak is.
call_stack caller() {
  call_stack const interpreted = this_process().finds_leaks
                                     ? call_stack{}
                                     : call_stack::capture(call_stack::frames_of::interpreter);
  return interpreted.empty() ? call_stack::capture() : interpreted;
}

/// A free or a growth of any other size is the stack's to refuse.
bool is_counted(layer& stack, void* block, std::size_t bytes) {
  if (has_stopped || !stack.knows_sizes()) return false;
  std::optional<block_record> const known = the_accounts().find(block);
  return known && known->bytes == bytes;
}

class stack_watcher final : public detail::call_watcher {
 public:
  void* allocate(layer& stack, stream_ref stream, std::size_t bytes,
                 std::size_t alignment) override {
    auto const call = [&] { return run_watcher::next().allocate(stack, stream, bytes, alignment); };
    std::optional<request> wanted = request_to(stack);
    if (!wanted || wanted->place == any_device) return call();
    if (wanted->place != host_place) note_stack_on(wanted->place);
    wanted->bytes = bytes;
    wanted->alignment = alignment;
    wanted->context = context_of_stack_blocks;
    wanted->caller = caller();
    return the_accounts().allocate(stream, *wanted, [&] { return timed(call); });
  }

  void deallocate(layer& stack, stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    auto const call = [&]() -> void* {
      run_watcher::next().deallocate(stack, stream, block, bytes, alignment);
      return nullptr;
    };
    if (is_counted(stack, block, bytes)) {
      the_accounts().deallocate(stream, block, [&] { return timed(call); });
    } else {
      call();
    }
  }

  void* grow(layer& stack, stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    auto const call = [&] {
      return run_watcher::next().grow(stack, stream, block, bytes, new_bytes, alignment);
    };
    if (!is_counted(stack, block, bytes)) return call();
    return the_accounts().grow(stream, block, new_bytes, [&] { return timed(call); });
  }
};

}  // namespace

thread_local constinit context_id context_of_stack_blocks = 0;

void watch_stacks() { run_watcher::set(detail::immortal<stack_watcher>()); }

void stop_watching_stacks() noexcept { has_stopped = true; }

}  // namespace millpond::run
