#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>

#include <atomic>
#include <cstddef>

namespace millpond::detail {

/// Intercepts the program's calls on every resource, so that a leak check sees them all. Calls from
/// one layer to another bypass it.
class call_watcher {
 public:
  virtual ~call_watcher() = default;

  [[nodiscard]] virtual void* allocate(layer& stack, stream_ref stream, std::size_t bytes,
                                       std::size_t alignment) = 0;
  virtual void deallocate(layer& stack, stream_ref stream, void* block, std::size_t bytes,
                          std::size_t alignment) noexcept = 0;
  [[nodiscard]] virtual void* grow(layer& stack, stream_ref stream, void* block, std::size_t bytes,
                                   std::size_t new_bytes, std::size_t alignment) = 0;
};

/// Null unless a check is open, or after a device reset or a fork. A watcher is never destroyed.
extern std::atomic<call_watcher*> active_call_watcher;

/// Throws `cuda_error` for a device's resource in the child of a fork.
layer& usable_here(layer& stack);

}  // namespace millpond::detail

#endif
