#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/elements.hpp>
#include <millpond/containers/detail/memory_source.hpp>

#include <cstddef>
#include <new>
#include <type_traits>

namespace millpond::detail {

/// Room for a `T` that runs none of its constructors.
template <class T>
struct bytes_of {
  alignas(T) unsigned char bytes[sizeof(T)];
};

template <class T>
concept has_constant_default = requires { typename std::bool_constant<((void)T(), true)>; };

#ifdef __CUDACC__

/// Whether new elements can be copies of one that the host makes.
template <class T>
inline constexpr bool is_initialised_by_fill =
    std::is_trivially_copyable_v<T> &&
    (!std::is_default_constructible_v<T> || std::is_trivially_default_constructible_v<T> ||
     has_constant_default<T>);

template <class T>
__device__ void run_on_element(element_op op, T* to, T* from) {
  T const& source = *from;
  if (op == element_op::destroy) {
    to->~T();
  } else if (op == element_op::value_initialise) {
    if constexpr (std::is_default_constructible_v<T>) ::new (to) T();
  } else if (op == element_op::move_construct) {
    ::new (to) T(static_cast<T&&>(*from));
  } else if (op == element_op::assign || op == element_op::assign_value) {
    if constexpr (std::is_copy_assignable_v<T>) *to = source;
  } else {
    if constexpr (std::is_copy_constructible_v<T>) ::new (to) T(source);
  }
}

template <class T>
__global__ void element_kernel(element_job job, bytes_of<T> value) {
  std::size_t const width = job.to.width / sizeof(T);
  std::size_t const count = width * job.to.rows * job.to.slices;
  for (std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; index < count;
       index += std::size_t{gridDim.x} * blockDim.x) {
    std::size_t const row = index / width;
    auto const element_in = [&](region const& side) {
      return reinterpret_cast<T*>(side.data + (row / side.rows * side.slice_pitch) +
                                  (row % side.rows * side.row_pitch)) +
             (index % width);
    };
    run_on_element(job.op, element_in(job.to),
                   job.from.data != nullptr ? element_in(job.from) : reinterpret_cast<T*>(&value));
  }
}

template <class T>
int launch_element_kernel(cudaStream_t stream, element_job const& job) {
  constexpr std::size_t threads = 256;
  constexpr std::size_t max_blocks = 65535;
  std::size_t const blocks = ((job.to.bytes() / sizeof(T)) + threads - 1) / threads;
  bytes_of<T> value{};
  if (job.value != nullptr) __builtin_memcpy(&value, job.value, sizeof(T));
  void* arguments[] = {const_cast<element_job*>(&job), &value};
  return cudaLaunchKernel(&element_kernel<T>, dim3(blocks < max_blocks ? blocks : max_blocks),
                          dim3(threads), arguments, 0, stream);
}

template <class T>
constexpr decltype(element_type::launch) launcher_for() {
  if constexpr (is_initialised_by_fill<T>) {
    return nullptr;
  } else {
    return &launch_element_kernel<T>;
  }
}

#else

template <class T>
inline constexpr bool is_initialised_by_fill = true;

template <class T>
constexpr decltype(element_type::launch) launcher_for() {
  static_assert(std::is_trivially_copyable_v<T>,
                "an element type that is not trivially copyable needs CUDA source");
  return nullptr;
}

#endif

/// For a trivially copyable `T` that is never value-initialised, so that no kernel is compiled.
template <class T>
inline constexpr element_type plain_element{sizeof(T), alignment_for<T>, true, true, nullptr};

// Internal linkage, as CUDA and plain C++ source may disagree on the launcher.
template <class T>
static constexpr element_type element_type_of{
    sizeof(T), alignment_for<T>, std::is_trivially_copyable_v<T>,
    std::is_trivially_destructible_v<T>, launcher_for<T>()};

/// What a view needs, which only assigns.
template <class T>
[[nodiscard]] element_type const& assigned_type() noexcept {
  if constexpr (std::is_trivially_copyable_v<T>) {
    return plain_element<T>;
  } else {
    static_assert(std::is_copy_assignable_v<T>);
    return element_type_of<T>;
  }
}

}  // namespace millpond::detail

#endif
