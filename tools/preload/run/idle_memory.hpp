#pragma once

#include "preload/hooks.hpp"

#include <cstddef>

/// What the resource of each device holds and does not use. Without `--resource` it is left alone.
namespace millpond::run {

/// The program has drawn on a stack of that device.
void note_stack_on(int device) noexcept;

[[nodiscard]] std::size_t idle_bytes(int device) noexcept;
/// On every device. Returns whether there was any.
[[nodiscard]] bool give_back_idle_memory() noexcept;

/// Tries a call once more if it lacked memory that was idle.
template <class... Parameters>
CUresult with_retry(driver_function<Parameters...> real, Parameters... arguments) {
  CUresult const result = real(arguments...);
  return result == CUDA_ERROR_OUT_OF_MEMORY && give_back_idle_memory() ? real(arguments...)
                                                                       : result;
}

}  // namespace millpond::run
