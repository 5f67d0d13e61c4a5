#include "driver/cuda/graphs.hpp"

#include "driver/cuda/context.hpp"

#include <memory>

namespace millpond::detail::cuda::graphs {
namespace {

/// What a CUDA user object owns. It stays silent unless a graph came to hold that object.
struct release_notice {
  void (*released)(void*) = nullptr;
  void* context = nullptr;

  static void deliver(void* erased) {
    std::unique_ptr<release_notice> const notice{static_cast<release_notice*>(erased)};
    if (notice->released != nullptr) notice->released(notice->context);
  }
};

capture_info ask(device_stream stream, CUgraph* graph) {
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

}  // namespace

capture_info capture_of(device_stream stream) { return ask(stream, nullptr); }

void on_release(device_stream stream, void (*released)(void*), void* context) {
  CUgraph graph = nullptr;
  if (ask(stream, &graph).status != capture_status::active) {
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

}  // namespace millpond::detail::cuda::graphs
