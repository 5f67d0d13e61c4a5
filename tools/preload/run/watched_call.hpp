#pragma once

#include "preload/run/accounts.hpp"
#include "preload/run/idle_memory.hpp"

#include <absl/functional/function_ref.h>

/// A driver's call, made through the accounts. It gives the driver's own result, unless the limit
/// refuses it.
namespace millpond::run {

/// It sets the block, or the handle that stands for it.
using allocating_call = absl::FunctionRef<CUresult(void*& block)>;

CUresult watch_allocation(stream_ref stream, request const& wanted, allocating_call call) noexcept;
CUresult watch_free(stream_ref stream, void* block, absl::FunctionRef<CUresult()> call) noexcept;

/// For memory that ends with the current context. It is inlined so that each walk of the stack has
/// fewer frames.
[[gnu::always_inline]] inline CUresult watch_in_context(memory_kind kind, std::size_t bytes,
                                                        allocating_call call) {
  void* unused = nullptr;
  std::optional<context> const current = find_context();
  if (!current) return call(unused);
  return watch_allocation(stream_ref::none(),
                          {.place = kind == memory_kind::pinned ? host_place : current->device,
                           .kind = kind,
                           .bytes = bytes,
                           .context = current->id,
                           .caller = call_stack::capture()},
                          call);
}

/// The `allocating_call` for a function that gives its block through its first parameter.
template <class Result, class... Rest>
auto allocating(driver_function<Result*, Rest...> real, Result* result, Rest... rest) {
  return [=](void*& block) {
    CUresult const outcome = with_retry(real, result, rest...);
    if (outcome == CUDA_SUCCESS && result != nullptr) block = reinterpret_cast<void*>(*result);
    return outcome;
  };
}

}  // namespace millpond::run
