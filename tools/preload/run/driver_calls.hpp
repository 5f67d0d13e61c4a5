#pragma once

#include "preload/hooks.hpp"

#include <dlfcn.h>

namespace millpond::run {

template <class... Parameters>
CUresult missing_function(Parameters... /*unused*/) {
  return CUDA_ERROR_NOT_FOUND;
}

template <class Function>
Function find_driver_function(char const* symbol) {
  void* const found = dlsym(dlopen(driver_library, RTLD_LAZY | RTLD_NOLOAD), symbol);
  if (found == nullptr) return &missing_function;
  return reinterpret_cast<Function>(found);
}

}  // namespace millpond::run

/// The driver's own function, by its exported name: `MILLPOND_DRIVER(cuMemFree_v2)(block)`. Unlike
/// the library's calls, it starts neither CUDA nor a context, so the program sees no change.
#define MILLPOND_DRIVER(symbol)                                                                    \
  ([] {                                                                                            \
    static auto const found = ::millpond::run::find_driver_function<decltype(&(symbol))>(#symbol); \
    return found;                                                                                  \
  }())
