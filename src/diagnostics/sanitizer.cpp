#include "diagnostics/sanitizer.hpp"

#include <millpond/core/attempt.hpp>

// Toolkits before CUDA 13 lack NVTX's memory annotations.
#if __has_include(<nvtx3/nvToolsExtMem.h>)

#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"

#include <millpond/driver/device.hpp>

#include <nvtx3/nvToolsExtMem.h>

#include <cstdlib>

namespace millpond::detail {
namespace {

template <class Description>
Description versioned(Description description) {
  description.extCompatID = NVTX_EXT_COMPATID_MEM;
  description.structSize = sizeof description;
  return description;
}

nvtxDomainHandle_t domain() {
  static auto* const ours = nvtxDomainCreateA("millpond");
  return ours;
}

/// The tool takes an annotation only from a thread that has a context.
template <class Annotate>
void annotate_on(int device, Annotate annotate) noexcept {
  attempt({.report = "telling compute-sanitizer of a pool's memory"}, [&] {
    cuda::call_scope const scope{device};
    annotate();
  });
}

class nvtx_checker final : public memory_checker {
 public:
  heap_handle add_heap(int device, address begin, std::size_t bytes) noexcept override {
    nvtxMemVirtualRangeDesc_t const range{.size = bytes, .ptr = pointer_to(begin)};
    auto const heap = versioned(nvtxMemHeapDesc_t{.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                                  .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                                  .typeSpecificDescSize = sizeof range,
                                                  .typeSpecificDesc = &range});
    heap_handle added = nullptr;
    annotate_on(device, [&] { added = nvtxMemHeapRegister(domain(), &heap); });
    return added;
  }

  void remove_heap(int device, heap_handle heap) noexcept override {
    annotate_on(device,
                [&] { nvtxMemHeapUnregister(domain(), static_cast<nvtxMemHeapHandle_t>(heap)); });
  }

  void add_region(int device, heap_handle heap, address begin,
                  std::size_t bytes) noexcept override {
    nvtxMemVirtualRangeDesc_t const range{.size = bytes, .ptr = pointer_to(begin)};
    auto const batch =
        versioned(nvtxMemRegionsRegisterBatch_t{.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                                .heap = static_cast<nvtxMemHeapHandle_t>(heap),
                                                .regionCount = 1,
                                                .regionDescElementSize = sizeof range,
                                                .regionDescElements = &range});
    annotate_on(device, [&] { nvtxMemRegionsRegister(domain(), &batch); });
  }

  void remove_region(int device, address begin) noexcept override {
    nvtxMemRegionRef_t const region{.pointer = pointer_to(begin)};
    auto const batch =
        versioned(nvtxMemRegionsUnregisterBatch_t{.refType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                                  .refCount = 1,
                                                  .refElementSize = sizeof region,
                                                  .refElements = &region});
    annotate_on(device, [&] { nvtxMemRegionsUnregister(domain(), &batch); });
  }
};

}  // namespace

memory_checker* attached_sanitizer() {
  // The tool sets this for the program that it starts.
  static bool const attached = std::getenv("NV_SANITIZER_INJECTION_PORT_BASE") != nullptr;
  return attached && !device_is_simulated() ? &immortal<nvtx_checker>() : nullptr;
}

}  // namespace millpond::detail

#else

millpond::detail::memory_checker* millpond::detail::attached_sanitizer() { return nullptr; }

#endif
