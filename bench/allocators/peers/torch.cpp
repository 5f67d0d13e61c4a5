#include "allocators/subject.hpp"

#include <millpond/driver/device.hpp>

#include <c10/cuda/CUDACachingAllocator.h>

#include <new>
#include <stdexcept>

namespace millpond::bench {
namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

/// PyTorch has one allocator for the process, so this empties it before and after each use.
class caching_allocator {
 public:
  caching_allocator(bool expandable, memory_cap cap) {
    caching::init(device_count());
    c10::CachingAllocator::setAllocatorSettings(expandable ? "expandable_segments:True"
                                                           : "expandable_segments:False");
    caching::setMemoryFraction(1, device_);
    caching::raw_delete(caching::raw_alloc_with_stream(1, nullptr));
    bool const mode_is_set = caching::snapshot().segments.at(0).is_expandable == expandable;
    caching::emptyCache();
    if (!mode_is_set) throw std::runtime_error{"PyTorch did not change its mode"};

    caching::resetPeakStats(device_);
    if (cap) {
      auto const total = static_cast<double>(available_device_memory().total);
      caching::setMemoryFraction(static_cast<double>(*cap) / total, device_);
    }
  }
  caching_allocator(caching_allocator const&) = delete;
  caching_allocator& operator=(caching_allocator const&) = delete;
  ~caching_allocator() { caching::emptyCache(); }

  static void* allocate(stream_ref stream, std::size_t bytes) try {
    return caching::raw_alloc_with_stream(bytes, stream);
  } catch (c10::OutOfMemoryError const&) {
    throw std::bad_alloc{};
  }
  static void deallocate(stream_ref /*stream*/, void* address, std::size_t /*bytes*/) {
    caching::raw_delete(address);
  }

  static void trim() { caching::emptyCache(); }
  [[nodiscard]] memory_usage usage() const {
    auto const all_pools = caching::getDeviceStats(device_).reserved_bytes.front();
    return {.reserved = static_cast<std::size_t>(all_pools.current),
            .peak_reserved = static_cast<std::size_t>(all_pools.peak)};
  }

 private:
  c10::DeviceIndex device_ = static_cast<c10::DeviceIndex>(current_device());
};

peer_registration const registration{{
    {.name = "PyTorch",
     .make = [](memory_cap cap) { return make_tested<caching_allocator>(false, cap); },
     .starts_empty = true,
     .needs_lasting_streams = true},
    {.name = "PyTorch expandable",
     .make = [](memory_cap cap) { return make_tested<caching_allocator>(true, cap); },
     .starts_empty = true,
     .needs_lasting_streams = true},
}};

}  // namespace
}  // namespace millpond::bench
