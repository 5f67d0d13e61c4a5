#include "containers/temporaries.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/interop/exec_policy.hpp>

#include <thrust/scan.h>

#ifdef MILLPOND_BENCH_RMM_INCLUDE
#include <rmm/exec_policy.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#endif

namespace millpond::bench {
namespace {

template <class MakePolicy>
scan_function scan_with(MakePolicy policy) {
  return [policy](float* values, std::size_t size, stream_ref stream) mutable {
    thrust::inclusive_scan(policy(stream), values, values + size, values);
  };
}

scan_function ours() {
  return scan_with([pool = make_resource("pool")](stream_ref stream) {
    return exec_policy_nosync{stream, pool};
  });
}

scan_function thrusts_own() {
  return scan_with([](stream_ref stream) { return thrust::cuda::par_nosync.on(stream.get()); });
}

#ifdef MILLPOND_BENCH_RMM_INCLUDE
scan_function rmm_arena() {
  rmm::mr::arena_memory_resource arena{rmm::mr::cuda_memory_resource{}, 1_GiB};
  return scan_with([arena](stream_ref stream) mutable {
    return rmm::exec_policy_nosync{cuda::stream_ref{stream.get()}, arena};
  });
}
#endif

}  // namespace

std::vector<scan_policy> scan_policies() {
  return {
      {"millpond", ours},
      {"Thrust", thrusts_own},
#ifdef MILLPOND_BENCH_RMM_INCLUDE
      {"RMM arena", rmm_arena},
#endif
  };
}

}  // namespace millpond::bench
