// Memory from `cuMemCreate`, which lasts until each of its handles and mappings is gone.

#include "core/immortal.hpp"
#include "preload/run/process.hpp"
#include "preload/run/served_blocks.hpp"
#include "preload/run/wrappers.hpp"

#include <millpond/core/attempt.hpp>

#include <map>
#include <memory>
#include <mutex>

namespace millpond::run {
namespace {

using page_handle = CUmemGenericAllocationHandle;

/// A page has no address of its own, so the accounts know it by that of this object.
struct page {
  page() = default;
  page(page const&) = delete;
  page& operator=(page const&) = delete;
  ~page() {
    the_accounts().deallocate(stream_ref::none(), this, [] { return nullptr; });
  }
};

/// The lock is held over the driver's calls that end a handle or a mapping, whose number or
/// address another thread may be given at once. No page ends under it.
struct known_pages {
  std::mutex mutex;
  std::multimap<page_handle, std::shared_ptr<page>> handles;  // an entry for each reference
  std::map<CUdeviceptr, std::shared_ptr<page>> mappings;
};

template <class Change>
void change_pages(Change change) noexcept {
  detail::attempt([&] {
    auto& known = detail::immortal<known_pages>();
    std::scoped_lock const lock{known.mutex};
    change(known);
  });
}

}  // namespace

int place_of(CUmemLocation location) noexcept {
  bool const is_device =
      location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 && location.id < host_place;
  return is_device ? location.id : host_place;
}

CUresult create_page(PFN_cuMemCreate_v10020 real, page_handle* handle, std::size_t bytes,
                     CUmemAllocationProp const* properties, unsigned long long flags) {
  std::shared_ptr<page> made;
  if (properties == nullptr || !detail::attempt([&] { made = std::make_shared<page>(); }))
    return real(handle, bytes, properties, flags);
  CUresult const result =
      watch_allocation(stream_ref::none(),
                       {.place = place_of(properties->location),
                        .kind = memory_kind::mapped,
                        .bytes = bytes,
                        .caller = call_stack::capture()},
                       [&](void*& block) {
                         block = made.get();
                         return with_retry(real, handle, bytes, properties, flags);
                       });
  if (result == CUDA_SUCCESS)
    change_pages([&](known_pages& known) { known.handles.emplace(*handle, made); });
  return result;
}

CUresult retain_page(PFN_cuMemRetainAllocationHandle_v11000 real, page_handle* handle,
                     void* inside) {
  // As for any block of `cuMemAlloc`. A page of the pool would be a part of it, or more than it.
  if (find_served_block(detail::address_of(inside))) return CUDA_ERROR_INVALID_VALUE;
  CUresult const result = real(handle, inside);
  if (result != CUDA_SUCCESS) return result;
  change_pages([&](known_pages& known) {
    CUdeviceptr const at = detail::address_of(inside);
    auto const after = known.mappings.upper_bound(at);
    if (after == known.mappings.begin()) return;
    auto const& [begin, mapped] = *std::prev(after);
    std::optional<block_record> const record = the_accounts().find(mapped.get());
    if (record && at - begin < record->bytes) known.handles.emplace(*handle, mapped);
  });
  return result;
}

CUresult release_page(PFN_cuMemRelease_v10020 real, page_handle handle) {
  std::shared_ptr<page> released;
  CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
  change_pages([&](known_pages& known) {
    result = timed([&] { return real(handle); });
    auto const found = known.handles.find(handle);
    if (found != known.handles.end() && result != CUDA_ERROR_INVALID_VALUE)
      released = known.handles.extract(found).mapped();
  });
  return result;
}

CUresult map_page(PFN_cuMemMap_v10020 real, CUdeviceptr begin, std::size_t bytes,
                  std::size_t offset, page_handle handle, unsigned long long flags) {
  CUresult const result =
      timed([&] { return with_retry(real, begin, bytes, offset, handle, flags); });
  if (result != CUDA_SUCCESS) return result;
  change_pages([&](known_pages& known) {
    auto const found = known.handles.find(handle);
    if (found != known.handles.end()) known.mappings.emplace(begin, found->second);
  });
  return result;
}

CUresult unmap_pages(PFN_cuMemUnmap_v10020 real, CUdeviceptr begin, std::size_t bytes) {
  decltype(known_pages::mappings) unmapped;
  CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
  change_pages([&](known_pages& known) {
    result = timed([&] { return real(begin, bytes); });
    if (result == CUDA_ERROR_INVALID_VALUE) return;
    auto next = known.mappings.lower_bound(begin);
    while (next != known.mappings.end() && next->first - begin < bytes)
      unmapped.insert(known.mappings.extract(next++));
  });
  return result;
}

}  // namespace millpond::run
