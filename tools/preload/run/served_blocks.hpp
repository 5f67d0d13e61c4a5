#pragma once

#include "preload/run/contexts.hpp"

#include <millpond/core/layer.hpp>

#include <optional>

/// The blocks of `cuMemAlloc` that come from a device's resource, under `--resource`.
namespace millpond::run {

struct served_block {
  CUdeviceptr begin;
  std::size_t bytes;
  unsigned long long buffer_id;  ///< Like no other block's, the driver's included.
  CUcontext context_handle;
  context owner;
};

// Where these are empty, the call is the driver's.

[[nodiscard]] std::optional<CUresult> serve_block(CUdeviceptr* result, std::size_t bytes) noexcept;
/// With no stream, it waits for the device, as `cuMemFree` does.
[[nodiscard]] std::optional<CUresult> free_served_block(CUdeviceptr begin,
                                                        stream_ref stream) noexcept;
[[nodiscard]] std::optional<served_block> find_served_block(CUdeviceptr inside) noexcept;

/// Of a context that has ended, and with it all its work.
void free_served_blocks(context_id ended);

}  // namespace millpond::run
