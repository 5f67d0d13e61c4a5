#include "driver/cuda/cuda_driver.hpp"

#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/cuda/pages.hpp"
#include "driver/page_flags.hpp"
#include "driver/peer_grants.hpp"
#include "driver/peer_registry.hpp"

#include <millpond/core/errors.hpp>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

namespace millpond::detail {

/// A reset destroys CUDA's events, so a handle is an object of ours, which makes a new one when it
/// is next recorded.
struct driver_event {
  int device;
  context_generation made_in;
  CUevent handle;
};

namespace cuda {
namespace {

constinit std::atomic<std::size_t> live_events{0};

/// Inside a scope on the device.
driver_event fresh_event(int device) {
  driver_event made{device, noticed_generation(device), nullptr};
  MILLPOND_CUDA(cuEventCreate, 2000)(&made.handle, CU_EVENT_DISABLE_TIMING);
  return made;
}

/// Inside a scope on the event's device, which has noticed any reset.
CUevent for_recording(driver_event& event) {
  if (event.made_in != noticed_generation(event.device)) event = fresh_event(event.device);
  return event.handle;
}

bool is_lost(driver_event const& event) noexcept {
  return event.made_in != generation_of(event.device);
}

/// What a CUDA user object owns. It stays silent unless a graph came to hold that object.
struct release_notice {
  void (*released)(void*) = nullptr;
  void* context = nullptr;

  static void deliver(void* erased) {
    std::unique_ptr<release_notice> const notice{static_cast<release_notice*>(erased)};
    if (notice->released != nullptr) notice->released(notice->context);
  }
};

capture_info query_capture(device_stream stream, CUgraph* graph) {
  context_scope const scope{primary_context(stream.device)};
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  if (!MILLPOND_CUDA(cuStreamGetCaptureInfo, 12030)
           .unless(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, stream.handle, &status, &id, graph, nullptr,
                   nullptr, nullptr)) {
    return {capture_status::blocked};
  }
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) return {capture_status::active, id + 1};
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) return {capture_status::invalidated};
  return {};
}

class cuda_driver final : public driver {
 public:
  cuda_driver() {
    for (int device = 0; device < count_; ++device) properties_.push_back(read_properties(device));
  }

  int device_count() noexcept override { return count_; }

  int current_device() override {
    CUdevice device = 0;
    if (count_ == 1) return 0;
    return context_device_.unless(CUDA_ERROR_INVALID_CONTEXT, &device) ? device : 0;
  }

  void set_current_device(int device) override {
    MILLPOND_CUDA(cuCtxSetCurrent, 4000)(primary_context(device));
  }

  void bind_context() override {
    CUcontext context = nullptr;
    MILLPOND_CUDA(cuCtxGetCurrent, 4000)(&context);
    if (context == nullptr) set_current_device(0);
  }

  void wait_for_device(int device) override { cuda::wait_for_device(device); }

  device_properties const& properties(int device) override {
    check_device_number(device, count_);
    return properties_[device];
  }

  std::size_t free_memory(int device) override {
    call_scope const scope{device};
    std::size_t free = 0;
    std::size_t total = 0;
    MILLPOND_CUDA(cuMemGetInfo, 3020)(&free, &total);
    return free;
  }

  bool is_started(int device) override {
    unsigned flags = 0;
    int is_active = 0;
    MILLPOND_CUDA(cuDevicePrimaryCtxGetState, 7000)(device_handle(device), &flags, &is_active);
    return is_active != 0;
  }

  context_generation generation_of(int device) noexcept override {
    return cuda::generation_of(device);
  }

  bool may_be_capturing(cudaStream_t stream) noexcept override {
    CUstreamCaptureStatus status{};
    CUresult const result = is_capturing_.unchecked(stream, &status);
    if (result == CUDA_SUCCESS) [[likely]] {
      return status != CU_STREAM_CAPTURE_STATUS_NONE;
    }
    // A thread with no context has begun no capture, but another's can block the legacy stream.
    return result != CUDA_ERROR_INVALID_CONTEXT || stream != CU_STREAM_PER_THREAD;
  }

  stream_id id_unless_capturing(cudaStream_t stream) noexcept override {
    unsigned long long id = 0;
    if (may_be_capturing(stream) || stream_id_.unchecked(stream, &id) != CUDA_SUCCESS) return 0;
    return id + 1;  // CUDA does not rule out an id of zero
  }

  cudaStream_t create_stream(int device, bool blocking, int priority) override {
    call_scope const scope{device};
    cudaStream_t stream = nullptr;
    unsigned const flags = blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    MILLPOND_CUDA(cuStreamCreateWithPriority, 5050)(&stream, flags, priority);
    return stream;
  }

  void destroy_stream(device_stream stream) override {
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuStreamDestroy, 4000)(stream.handle);
  }

  int device_of(cudaStream_t stream) override {
    CUcontext context = nullptr;
    if (!MILLPOND_CUDA(cuStreamGetCtx, 9020)
             .unless(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, stream, &context)) {
      return current_device();
    }
    return device_of(context, stream);
  }

  void check_default_streams() override {
    CUcontext context = nullptr;
    MILLPOND_CUDA(cuCtxGetCurrent, 4000)(&context);
    if (context != nullptr) static_cast<void>(device_of(context, CU_STREAM_LEGACY));
  }

  bool is_idle(device_stream stream) override {
    call_scope const scope{stream.device};
    return MILLPOND_CUDA(cuStreamQuery, 2000).unless(CUDA_ERROR_NOT_READY, stream.handle);
  }

  void synchronize(device_stream stream) override {
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuStreamSynchronize, 2000)(stream.handle);
  }

  bool is_blocking(cudaStream_t stream) override {
    unsigned flags = 0;
    MILLPOND_CUDA(cuStreamGetFlags, 5050)(stream, &flags);
    return (flags & CU_STREAM_NON_BLOCKING) == 0;
  }

  event_handle create_event(int device) override {
    auto event = std::make_unique<driver_event>();
    call_scope const scope{device};
    *event = fresh_event(device);
    live_events.fetch_add(1, std::memory_order_relaxed);
    return event.release();
  }

  void destroy_event(int device, event_handle event) override {
    std::unique_ptr<driver_event> const owned{event};
    live_events.fetch_sub(1, std::memory_order_relaxed);
    if (is_lost(*event)) return;
    call_scope const scope{device};
    MILLPOND_CUDA(cuEventDestroy, 4000)(event->handle);
  }

  void record(event_handle event, device_stream stream) override {
    context_scope const scope{primary_context(stream.device)};  // no capture mode forbids this
    MILLPOND_CUDA(cuEventRecord, 2000)(for_recording(*event), stream.handle);
  }

  bool has_passed(int device, event_handle event) override {
    if (is_lost(*event)) return true;
    call_scope const scope{device};
    return MILLPOND_CUDA(cuEventQuery, 2000).unless(CUDA_ERROR_NOT_READY, event->handle);
  }

  void wait_on_host(int device, event_handle event) override {
    if (is_lost(*event)) return;
    call_scope const scope{device};
    MILLPOND_CUDA(cuEventSynchronize, 2000)(event->handle);
  }

  void wait_on_stream(device_stream stream, event_handle event) override {
    if (is_lost(*event)) return;
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuStreamWaitEvent, 3020)(stream.handle, event->handle, CU_EVENT_WAIT_DEFAULT);
  }

  capture_info capture_of(device_stream stream) override { return query_capture(stream, nullptr); }

  void on_graph_release(device_stream stream, void (*released)(void*), void* context) override {
    CUgraph graph = nullptr;
    if (query_capture(stream, &graph).status != capture_status::active) {
      throw_error(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "cuStreamGetCaptureInfo");
    }
    call_scope const scope{stream.device};
    auto const& create = MILLPOND_CUDA(cuUserObjectCreate, 11030);
    auto const& retain = MILLPOND_CUDA(cuGraphRetainUserObject, 11030);
    auto const& release = MILLPOND_CUDA(cuUserObjectRelease, 11030);

    auto unowned = std::make_unique<release_notice>();
    CUuserObject object = nullptr;
    create(&object, unowned.get(), &release_notice::deliver, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    release_notice* const notice = unowned.release();
    CUresult const retained = retain.unchecked(graph, object, 1, 0);
    if (retained == CUDA_SUCCESS) *notice = {released, context};
    release.unchecked(object, 1);
    retain.check(retained);
  }

  void* allocate(int device, std::size_t bytes) override {
    call_scope const scope{device};
    CUdeviceptr block = 0;
    bool const fits =
        MILLPOND_CUDA(cuMemAlloc, 3020).unless(CUDA_ERROR_OUT_OF_MEMORY, &block, bytes);
    return fits ? pointer_to(block) : nullptr;
  }

  void free(int device, void* block) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemFree, 3020)(address_of(block));
  }

  std::optional<address> reserve_addresses(int device, std::size_t bytes,
                                           std::size_t alignment) override {
    call_scope const scope{device};
    CUdeviceptr begin = 0;
    auto const& reserve = MILLPOND_CUDA(cuMemAddressReserve, 10020);
    if (!reserve.unless(CUDA_ERROR_OUT_OF_MEMORY, &begin, bytes, alignment, 0, 0)) return {};
    return begin;
  }

  void free_addresses(int device, address begin, std::size_t bytes) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemAddressFree, 10020)(begin, bytes);
  }

  std::optional<page_handle> create_page(int device, std::size_t bytes) override {
    call_scope const scope{device};
    device_properties const& facts = properties_[device];
    auto const works = [&](unsigned flags) {
      return page_works(device, facts.page_granularity, flags);
    };
    CUmemAllocationProp const wanted =
        page_properties(device, page_flags_[device].choose(facts.offered_page_flags, works));
    CUmemGenericAllocationHandle page = 0;
    auto const& create = MILLPOND_CUDA(cuMemCreate, 10020);
    if (!create.unless(CUDA_ERROR_OUT_OF_MEMORY, &page, bytes, &wanted, 0)) return {};
    return page;
  }

  void release_page(int device, page_handle page) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemRelease, 10020)(page);
  }

  void map(int device, address at, std::size_t bytes, page_handle page) override {
    call_scope const scope{device};
    peer_registry::instance().add_mapping(device, at, bytes, [&] {
      if (!MILLPOND_CUDA(cuMemMap, 10020).unless(CUDA_ERROR_OUT_OF_MEMORY, at, bytes, 0, page, 0))
        throw_no_room_to_map(bytes);
    });
  }

  void grant_access(int device, address begin, std::size_t bytes) override {
    facet<peer_grants>().open_mappings(device, device, begin, bytes);
    peer_registry::instance().open_mappings(device, begin, bytes);
  }

  void unmap(int device, address at, std::size_t bytes) override {
    call_scope const scope{device};
    peer_registry::instance().remove_mapping(at,
                                             [&] { MILLPOND_CUDA(cuMemUnmap, 10020)(at, bytes); });
  }

 private:
  /// `stream` is one of the context's.
  int device_of(CUcontext context, CUstream stream) const {
    context_scope const scope{context};
    CUdevice device = 0;
    context_device_(&device);
    if (context == primary_context(device)) return device;
    // The primary context's events, and fences on it, reach its green contexts and no others.
    CUgreenCtx green = nullptr;
    if (MILLPOND_CUDA(cuStreamGetGreenCtx, 12040).unchecked(stream, &green) == CUDA_SUCCESS &&
        green == nullptr) {
      throw cuda_error{CUDA_ERROR_INVALID_CONTEXT,
                       "the stream belongs to a context from cuCtxCreate: millpond works in a "
                       "device's primary context and its green contexts"};
    }
    return device;
  }

  MILLPOND_CUDA_TYPE(cuStreamIsCapturing, 10000) is_capturing_ { "cuStreamIsCapturing", 10000 };
  MILLPOND_CUDA_TYPE(cuStreamGetId, 12000) stream_id_ { "cuStreamGetId", 12000 };
  MILLPOND_CUDA_TYPE(cuCtxGetDevice, 2000) context_device_ { "cuCtxGetDevice", 2000 };
  int count_ = cuda::device_count();
  std::vector<device_properties> properties_;
  std::array<page_flags, max_devices> page_flags_;
};

}  // namespace

driver& the_driver() { return immortal<cuda_driver>(); }

std::size_t live_event_count() noexcept { return live_events; }

}  // namespace cuda
}  // namespace millpond::detail
