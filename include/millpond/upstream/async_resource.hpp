#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <cstdint>
#include <optional>

// As in CUDA's headers.
struct CUmemPoolHandle_st;
using cudaMemPool_t = CUmemPoolHandle_st*;

namespace millpond {

/// As `cudaMemAllocationHandleType`.
enum class export_handle : std::uint8_t { none = 0, file_descriptor = 1, fabric = 8 };

/// The driver's pool behind an `async_resource`.
struct async_options {
  /// Taken from the device at once.
  memory_amount initial_size{};
  /// What the pool may keep when a stream is synchronised: everything, if left out.
  std::optional<memory_amount> release_threshold{};
  /// How another process may be given the pool.
  export_handle export_as = export_handle::none;
  std::optional<int> device{};  ///< The current one if left out.
};

namespace detail {

class async_layer : public layer {
 public:
  async_layer(int device, memory_access access, cudaMemPool_t pool) noexcept
      : layer{device, access}, pool_{pool} {}

  /// Throws `std::invalid_argument` for options that no device could meet.
  static void check(async_options const& options, memory_access access);
  [[nodiscard]] static layer_share make(async_options const& options, memory_access access);
  [[nodiscard]] static layer_share borrow(cudaMemPool_t pool, std::optional<int> device,
                                          memory_access access);

  [[nodiscard]] cudaMemPool_t pool() const noexcept { return pool_; }

 private:
  cudaMemPool_t pool_;
};

}  // namespace detail

/// The driver's own pool, behind `cudaMallocAsync`. Memory from a capture is allocated at once and
/// kept for the graph, as in `pool_resource`, so the graph has no memory nodes.
template <memory_access Access>
  requires(provides(Access, memory_access::device))
class basic_async_resource : public resource_handle<Access, detail::async_layer> {
  using base = resource_handle<Access, detail::async_layer>;

 public:
  using base::base;

  basic_async_resource() : basic_async_resource{async_options{}} {}
  /// With a pool of its own. Throws `cuda_error` if the device has no such pools.
  explicit basic_async_resource(async_options const& options)
      : base{detail::async_layer::make(options, Access)} {}
  /// On a pool made elsewhere, which must outlive this. The device is the current one if left out.
  explicit basic_async_resource(cudaMemPool_t pool, std::optional<int> device = std::nullopt)
      : base{detail::async_layer::borrow(pool, device, Access)} {}

  /// For CUDA's own calls, such as `cudaMemPoolExportToShareableHandle`.
  [[nodiscard]] cudaMemPool_t pool_handle() const noexcept { return this->state().pool(); }
};

/// A pool of device memory.
using async_resource = basic_async_resource<memory_access::device>;
/// A pool of managed memory. It needs a driver for CUDA 13.
using async_managed_resource = basic_async_resource<memory_access::host_device>;

}  // namespace millpond

#endif
