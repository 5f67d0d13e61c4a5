// RMM's containers on a millpond pool, and millpond's containers and adaptors on an RMM resource.

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/interop/cccl.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <rmm/device_buffer.hpp>
#include <rmm/mr/cuda_async_memory_resource.hpp>
#include <rmm/mr/per_device_resource.hpp>

using namespace millpond::literals;

int main() {
  millpond::stream const stream;
  rmm::mr::cuda_async_memory_resource rmm_pool;

  millpond::pool_resource pool;
  rmm::mr::set_current_device_resource(pool);  // cuDF now allocates from it
  rmm::device_buffer const theirs{1_MiB, stream};

  millpond::device_buffer const ours{1_MiB, stream, rmm_pool};  // borrows rmm_pool
  millpond::limiting_adaptor const limited{millpond::from_cccl(rmm_pool), 1_GiB};

  millpond::device_buffer const counted{2_MiB, stream, limited};
  return pool.usage().live == theirs.size() && limited.used() == counted.size() ? 0 : 1;
}
