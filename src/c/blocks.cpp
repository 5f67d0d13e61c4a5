// The calls that allocate and free.

#include "c/listed_blocks.hpp"
#include "c/stack_handle.hpp"
#include "c/status.hpp"
#include "c/thread_stack.hpp"
#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/reporting.hpp"
#include "core/stack_changes.hpp"
#include "ordering/identity.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/device_wait.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace millpond::detail {
namespace {

/// Whatever the flags that the library was compiled with.
stream_ref stream_in(cudaStream_t handle) noexcept {
  return handle != nullptr ? stream_ref{handle} : stream_ref::legacy();
}

int device_of(stream_ref stream) {
  return device_count() == 1 ? 0 : locate_for_caller(stream).device;
}

void* allocate_from(layer& stack, call_use& use, stream_ref stream, std::size_t bytes,
                    std::size_t alignment) {
  resource_ref const calls{stack};
  void* const block = calls.allocate(stream, bytes, alignment);
  if (block == nullptr) return nullptr;
  if (use.stack() != nullptr) {
    use.count_blocks(1);
  } else {
    absl::Cleanup undo = [&] { calls.deallocate(stream, block, bytes, alignment); };
    list_block(block, {layer_share::brief(stack), bytes, alignment});
    std::move(undo).Cancel();
  }
  return block;
}

[[gnu::noinline]] millpond_status allocate_slowly(millpond_stack const* handle, void** result,
                                                  std::size_t bytes, std::size_t alignment,
                                                  stream_ref stream) noexcept {
  return status_of([&] {
    void*& block = result_in(result, "block");
    if (alignment != 0) check_alignment(alignment);
    std::uint64_t const generation = stack_generation;
    int const device = handle != nullptr ? any_device : device_of(stream);
    layer_share const stack = handle != nullptr
                                  ? layer_share::brief(usable_here(*handle->share))
                                  : layer_share::brief(*per_device_resource(device).share());
    call_use use{*stack, generation, device};
    block = allocate_from(*stack, use, stream, bytes, std::max(alignment, default_alignment));
  });
}

/// Whether a call may go straight to the thread's stack, which was good for `generation`.
bool may_go_straight(thread_stack const& own, std::uint64_t generation) noexcept {
  return generation == stack_generation.load(std::memory_order_relaxed) && !own.is_busy &&
         active_call_watcher.load(std::memory_order_relaxed) == nullptr;
}

/// Finds the thread's storage once: the compiler would repeat that call rather than keep a
/// register.
[[gnu::always_inline]] inline thread_stack& own_stack() noexcept {
  thread_stack* own = &this_threads_stack;
  asm("" : "+r"(own));
  return *own;
}

[[gnu::always_inline]] inline millpond_status allocate(void** block, std::size_t bytes,
                                                       stream_ref stream) noexcept {
  thread_stack& own = own_stack();
  if (may_go_straight(own, own.installed_in) && block != nullptr &&
      is_ordinary_request(bytes, default_alignment)) [[likely]] {
    try {
      if (own.is_only_device || locate_for_caller(stream).device == own.device) [[likely]] {
        own.is_busy = true;
        *block = own.use.stack->allocate(stream, bytes, default_alignment);
        own.is_busy = false;
        ++own.use.blocks;
        return MILLPOND_SUCCESS;
      }
    } catch (...) {
      own.is_busy = false;
      *block = nullptr;
      return status_of_current_exception();
    }
  }
  return allocate_slowly(nullptr, block, bytes, 0, stream);
}

[[noreturn]] void refuse_free(void const* block) {
  std::string const message = formatted(
      "ignored a free at %p: no live block starts there (freed twice, or not from millpond)",
      block);
  report_ignored_free(message);
  throw bad_free{message};
}

/// A share of the stack that has a live block there, or an empty one.
layer_share stack_that_has(void* block) {
  if (is_forked_child) refuse_forked_child();
  if (std::optional<block_origin> const listed = find_listed_block(block)) return listed->stack;
  call_use const use{block};
  return use.stack() != nullptr ? layer_share::brief(*use.stack()) : layer_share{};
}

void free_slowly(void* block, stream_ref stream) {
  if (is_forked_child) refuse_forked_child();
  std::size_t const ignored_before = ignored_frees;
  if (std::optional<block_origin> const listed = take_listed_block(block)) {
    resource_ref{*listed->stack}.deallocate(stream, block, listed->bytes, listed->alignment);
  } else {
    call_use use{block};
    std::size_t const bytes = use.stack() != nullptr ? use.stack()->size_of(block) : 0;
    if (bytes == 0) refuse_free(block);
    resource_ref{*use.stack()}.deallocate(stream, block, bytes);
    if (ignored_frees == ignored_before) use.count_blocks(-1);
  }
  if (ignored_frees != ignored_before) {
    throw bad_free{formatted("the stack of the block at %p ignored its free", block)};
  }
}

[[gnu::noinline]] millpond_status free_async_slowly(void* block, stream_ref stream) noexcept {
  return block == nullptr ? MILLPOND_SUCCESS : status_of([&] { free_slowly(block, stream); });
}

/// `cudaFreeAsync` on the legacy stream does this, and a ported program may rely on it for any of
/// its memory. The stack orders the freed block itself, also where this fails.
[[gnu::noinline]] void order_blocking_streams() noexcept {
  if (is_forked_child) return;
  attempt([] {
    static_cast<void>(work_queue{stream_ref::legacy(), any_device}.follow_blocking_streams());
  });
}

void wait_for_device_of(layer const& stack) {
  try {
    wait_for_device(stack.device() != any_device ? stack.device() : current_device());
  } catch (cuda_error const& error) {
    if (error.code() != cuda_shut_down_code) throw;
  }
}

}  // namespace
}  // namespace millpond::detail

using namespace millpond;
using namespace millpond::detail;

millpond_status millpond_malloc(void** block, size_t bytes) {
  return allocate(block, bytes, stream_ref::none());
}

millpond_status millpond_malloc_async(void** block, size_t bytes, cudaStream_t stream) {
  return allocate(block, bytes, stream_in(stream));
}

millpond_status millpond_stack_malloc(millpond_stack const* stack, void** block, size_t bytes,
                                      size_t alignment) {
  return allocate_slowly(stack, block, bytes, alignment, stream_ref::none());
}

millpond_status millpond_stack_malloc_async(millpond_stack const* stack, void** block, size_t bytes,
                                            size_t alignment, cudaStream_t stream) {
  return allocate_slowly(stack, block, bytes, alignment, stream_in(stream));
}

millpond_status millpond_free(void* block) {
  if (block == nullptr) return MILLPOND_SUCCESS;
  return status_of([&] {
    layer_share const stack = stack_that_has(block);
    if (!stack) refuse_free(block);
    wait_for_device_of(*stack);
    free_slowly(block, stream_ref::none());
  });
}

millpond_status millpond_free_async(void* block, cudaStream_t stream) {
  stream_ref const on = stream_in(stream);
  if (on.is_legacy() && block != nullptr) order_blocking_streams();
  thread_stack& own = own_stack();
  if (may_go_straight(own, own.use.lasts_for) &&
      listed_block_count.load(std::memory_order_relaxed) == 0) [[likely]] {
    own.is_busy = true;
    bool const is_freed = own.use.stack->deallocate_unsized(on, block);
    own.is_busy = false;
    if (is_freed) [[likely]] {
      --own.use.blocks;
      return MILLPOND_SUCCESS;
    }
  }
  return free_async_slowly(block, on);
}

millpond_status millpond_record_use(void* block, cudaStream_t stream) {
  if (block == nullptr) return MILLPOND_SUCCESS;
  return status_of([&] {
    layer_share const stack = stack_that_has(block);
    if (!stack) throw std::invalid_argument{formatted("no live block starts at %p", block)};
    resource_ref{*stack}.record_use(block, stream_in(stream));
  });
}
