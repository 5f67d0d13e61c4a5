#include "preload/run/contexts.hpp"

#include "core/immortal.hpp"
#include "preload/run/accounts.hpp"
#include "preload/run/driver_calls.hpp"
#include "preload/run/served_blocks.hpp"

#include <millpond/core/attempt.hpp>

#include <array>
#include <map>
#include <mutex>
#include <utility>

namespace millpond::run {
namespace {

context_id id_of(CUcontext handle) noexcept {
  context_id id = 0;
  return MILLPOND_DRIVER(cuCtxGetId)(handle, &id) == CUDA_SUCCESS ? id + 1 : 0;
}

/// Zero unless it is active. This starts none.
context_id primary_context_of(CUdevice device) noexcept {
  unsigned flags = 0;
  int is_active = 0;
  CUcontext primary = nullptr;
  MILLPOND_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &is_active);
  if (is_active == 0 || MILLPOND_DRIVER(cuDevicePrimaryCtxRetain)(&primary, device) != CUDA_SUCCESS)
    return 0;
  context_id const id = id_of(primary);
  MILLPOND_DRIVER(cuDevicePrimaryCtxRelease_v2)(device);
  return id;
}

std::optional<int> device_of(CUcontext handle) noexcept {
  CUdevice device = host_place;
  if (handle != nullptr && MILLPOND_DRIVER(cuCtxPushCurrent_v2)(handle) != CUDA_SUCCESS) return {};
  MILLPOND_DRIVER(cuCtxGetDevice)(&device);
  if (handle != nullptr) MILLPOND_DRIVER(cuCtxPopCurrent_v2)(&handle);
  return device < host_place ? std::optional{device} : std::nullopt;
}

struct known_contexts {
  std::mutex mutex;
  std::map<context_id, context> by_id;
  std::array<context_id, host_place> primary{};
};

std::optional<context> look_up(CUcontext handle, context_id id) {
  auto& known = detail::immortal<known_contexts>();
  std::unique_lock lock{known.mutex};
  if (auto const found = known.by_id.find(id); found != known.by_id.end()) return found->second;
  lock.unlock();
  std::optional<int> const device = device_of(handle);
  if (!device) return {};
  context_id const primary = primary_context_of(*device);
  context const met{id, *device, primary == id};
  lock.lock();
  known.by_id.emplace(id, met);
  context_id const earlier = std::exchange(known.primary[*device], primary);
  lock.unlock();
  if (earlier != 0 && earlier != primary) end_context(earlier);
  return met;
}

}  // namespace

std::optional<context> find_context(CUcontext handle) noexcept {
  thread_local constinit std::optional<context> latest;
  context_id const id = id_of(handle);
  if (id == 0) return {};
  bool const is_known =
      (latest && latest->id == id) || detail::attempt([&] { latest = look_up(handle, id); });
  return is_known ? latest : std::nullopt;
}

void end_context(context_id id) {
  the_accounts().abandon(id);
  free_served_blocks(id);
  auto& known = detail::immortal<known_contexts>();
  std::scoped_lock const lock{known.mutex};
  known.by_id.erase(id);
}

CUresult read_memory_info(std::size_t& free, std::size_t& total) noexcept {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  MILLPOND_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
  CUresult const result = MILLPOND_DRIVER(cuMemGetInfo_v2)(&free, &total);
  MILLPOND_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
  return result;
}

}  // namespace millpond::run
