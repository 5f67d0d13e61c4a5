#include "allocators/subject.hpp"

#include <rmm/mr/aligned_resource_adaptor.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/failure_callback_resource_adaptor.hpp>
#include <rmm/mr/fixed_size_memory_resource.hpp>
#include <rmm/mr/limiting_resource_adaptor.hpp>
#include <rmm/mr/logging_resource_adaptor.hpp>
#include <rmm/mr/managed_memory_resource.hpp>
#include <rmm/mr/per_device_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <rmm/mr/prefetch_resource_adaptor.hpp>
#include <rmm/mr/statistics_resource_adaptor.hpp>
#include <rmm/mr/thread_safe_resource_adaptor.hpp>
#include <rmm/mr/tracking_resource_adaptor.hpp>

namespace millpond::bench {
namespace {

namespace mr = rmm::mr;

template <class Resource>
struct rmm_calls {
  template <class Make>
  explicit rmm_calls(Make const& make) : resource{make()} {}

  void* allocate(stream_ref stream, std::size_t bytes) {
    return resource.allocate(cuda::stream_ref{stream.get()}, bytes, default_alignment);
  }
  void deallocate(stream_ref stream, void* address, std::size_t bytes) {
    resource.deallocate(cuda::stream_ref{stream.get()}, address, bytes, default_alignment);
  }

  Resource resource;
};

template <class Make>
subject peer(std::string const& layer, Make make) {
  return {.name = "RMM " + layer,
          .make = [make](memory_cap) { return make_tested<rmm_calls<decltype(make())>>(make); },
          .needs_lasting_streams = layer == "arena"};
}

mr::pool_memory_resource pool() {
  return mr::pool_memory_resource{mr::cuda_memory_resource{}, fixed_pool_size()};
}

mr::pool_memory_resource managed_pool() {
  return mr::pool_memory_resource{mr::managed_memory_resource{}, 1_GiB, 4_GiB};
}

struct current_resource {
  current_resource() { mr::set_current_device_resource(pool()); }
  current_resource(current_resource const&) = delete;
  current_resource& operator=(current_resource const&) = delete;
  ~current_resource() { mr::reset_current_device_resource(); }

  static void* allocate(cuda::stream_ref stream, std::size_t bytes, std::size_t alignment) {
    return mr::get_current_device_resource_ref().allocate(stream, bytes, alignment);
  }
  static void deallocate(cuda::stream_ref stream, void* block, std::size_t bytes,
                         std::size_t alignment) {
    mr::get_current_device_resource_ref().deallocate(stream, block, bytes, alignment);
  }
};

bool give_up(std::size_t /*bytes*/, void* /*context*/) { return false; }

peer_registration const registration{{
    peer("pool", pool),
    peer("managed pool", managed_pool),
    peer("arena",
         [] { return mr::arena_memory_resource{mr::cuda_memory_resource{}, fixed_pool_size()}; }),
    peer("binning", [] { return mr::binning_memory_resource{pool(), 18, 22}; }),
    peer("fixed_size", [] { return mr::fixed_size_memory_resource{pool(), fixed_block_size}; }),
    peer("statistics", [] { return mr::statistics_resource_adaptor{pool()}; }),
    peer("limiting", [] { return mr::limiting_resource_adaptor{pool(), fixed_pool_size()}; }),
    peer("tracking", [] { return mr::tracking_resource_adaptor{pool()}; }),
    peer("tracking with stacks", [] { return mr::tracking_resource_adaptor{pool(), true}; }),
    peer("logging", [] { return mr::logging_resource_adaptor{pool(), scratch_log_path()}; }),
    peer("aligned", [] { return mr::aligned_resource_adaptor{pool(), 4_KiB}; }),
    peer("thread_safe", [] { return mr::thread_safe_resource_adaptor{pool()}; }),
    peer("prefetch", [] { return mr::prefetch_resource_adaptor{managed_pool()}; }),
    peer("current resource", [] { return current_resource{}; }),
    peer("failure_callback",
         [] { return mr::failure_callback_resource_adaptor<>{pool(), give_up, nullptr}; }),
}};

}  // namespace
}  // namespace millpond::bench
