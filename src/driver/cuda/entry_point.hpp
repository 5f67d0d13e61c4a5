#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

namespace millpond::detail::cuda {

/// Loads and starts the CUDA driver if need be. Throws `cuda_error` if there is none, if it has no
/// GPU, or if it lacks the function.
[[nodiscard]] void* find_entry_point(char const* name, int version);

[[noreturn]] void throw_error(CUresult result, char const* call);

/// One function of the driver API, in one version of its signature.
template <class Pointer>
class entry_point;

template <class... Parameters>
class entry_point<CUresult (*)(Parameters...)> {
 public:
  entry_point(char const* name, int version)
      : function_{reinterpret_cast<pointer>(find_entry_point(name, version))}, name_{name} {}

  /// Throws `cuda_error` on failure.
  void operator()(Parameters... arguments) const { check(function_(arguments...)); }

  /// False if it fails with `expected`. Throws on any other failure.
  [[nodiscard]] bool unless(CUresult expected, Parameters... arguments) const {
    CUresult const result = function_(arguments...);
    if (result == expected) return false;
    check(result);
    return true;
  }

  CUresult unchecked(Parameters... arguments) const noexcept { return function_(arguments...); }

  void check(CUresult result) const {
    if (result != CUDA_SUCCESS) [[unlikely]] {
      throw_error(result, name_);
    }
  }

 private:
  using pointer = CUresult (*)(Parameters...);

  pointer function_;
  char const* name_;
};

}  // namespace millpond::detail::cuda

/// The type of `MILLPOND_CUDA(name, version)`, for a member that a hot path calls with no guard.
#define MILLPOND_CUDA_TYPE(name, version) \
  ::millpond::detail::cuda::entry_point<PFN_##name##_v##version>

/// A driver function, found on first use: `MILLPOND_CUDA(cuMemFree, 3020)(block)`. The version is
/// that of its `PFN_` type in cudaTypedefs.h, so the signature is the same with every toolkit.
#define MILLPOND_CUDA(name, version)                                                            \
  ([]() -> auto const& {                                                                        \
    static ::millpond::detail::cuda::entry_point<PFN_##name##_v##version> const entry{#name,    \
                                                                                      version}; \
    return entry;                                                                               \
  }())
