#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/memory_exchange.hpp"

#include <absl/cleanup/cleanup.h>

#include <bit>

namespace millpond::detail::cuda {
namespace {

constexpr auto as_file = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

class cuda_memory_exchange final : public memory_exchange {
 public:
  std::optional<exported_memory> export_at(address at) override {
    unsigned type = 0;
    int device = 0;
    unsigned is_allocation = 0;
    std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                     CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    std::array<void*, 3> answers{&type, &device, &is_allocation};
    MILLPOND_CUDA(cuPointerGetAttributes, 7000)(asked.size(), asked.data(), answers.data(), at);
    if (type != CU_MEMORYTYPE_DEVICE) return std::nullopt;

    call_scope const scope{device};
    CUdeviceptr begin = 0;
    std::size_t bytes = 0;
    MILLPOND_CUDA(cuMemGetAddressRange, 3020)(&begin, &bytes, at);
    exported_memory exported{begin, bytes};
    if (is_allocation != 0) {
      CUipcMemHandle handle{};
      MILLPOND_CUDA(cuIpcGetMemHandle, 4010)(&handle, begin);
      exported.token = std::bit_cast<export_token>(handle);
      return exported;
    }

    CUmemGenericAllocationHandle page = 0;
    auto const& release = MILLPOND_CUDA(cuMemRelease, 10020);
    auto const& retain = MILLPOND_CUDA(cuMemRetainAllocationHandle, 11000);
    if (retain.unchecked(&page, pointer_to(begin)) != CUDA_SUCCESS) return std::nullopt;
    absl::Cleanup const drop_handle = [&] { release.unchecked(page); };
    MILLPOND_CUDA(cuMemExportToShareableHandle, 10020)(&exported.file, page, as_file, 0);
    return exported;
  }

  page_handle import_page(int device, exported_memory const& page) override {
    call_scope const scope{device};
    CUmemGenericAllocationHandle imported = 0;
    void* const file = pointer_to(static_cast<address>(page.file));
    MILLPOND_CUDA(cuMemImportFromShareableHandle, 10020)(&imported, file, as_file);
    return imported;
  }

  address open_allocation(int device, exported_memory const& allocation) override {
    call_scope const scope{device};
    CUdeviceptr begin = 0;
    auto const& open = MILLPOND_CUDA(cuIpcOpenMemHandle, 11000);
    open(&begin, std::bit_cast<CUipcMemHandle>(allocation.token),
         CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return begin;
  }

  void close_allocation(int device, address begin) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuIpcCloseMemHandle, 4010)(begin);
  }
};

}  // namespace

template <>
memory_exchange& facet<memory_exchange>() {
  return immortal<cuda_memory_exchange>();
}

}  // namespace millpond::detail::cuda
