#include "containers/container_fixture.hpp"

#include <millpond/containers/device_uvector.hpp>
#include <millpond/interop/cccl.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <rmm/cuda_stream.hpp>
#include <rmm/device_uvector.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/limiting_resource_adaptor.hpp>
#include <rmm/mr/pinned_host_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

namespace millpond::test {
namespace {

using cuda::mr::device_accessible;
using cuda::mr::host_accessible;
using interop = container_fixture;

static_assert(
    cuda::mr::resource_with<pool_resource<>, device_accessible> &&
    cuda::mr::resource_with<resource_ref, device_accessible> &&
    cuda::mr::resource_with<any_host_device_resource, host_accessible, device_accessible>);
static_assert(!cuda::has_property<any_resource, host_accessible> &&
              !cuda::has_property<any_host_resource, device_accessible>);
static_assert(access_of<rmm::mr::pool_memory_resource> == memory_access::device &&
              access_of<rmm::mr::pinned_host_memory_resource> == memory_access::host_device &&
              access_of<cuda::mr::resource_ref<host_accessible>> == memory_access::host);

// RMM 26.10 deprecates its own view of a stream, which programs still use.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
TEST_F(interop, streams_convert_both_ways) {
  cuda::stream_ref const for_cccl = first;
  rmm::cuda_stream_view const for_rmm = first.ref();
  stream_ref const from_cccl = for_cccl;
  stream_ref const from_rmm = for_rmm;
  EXPECT_EQ(from_cccl, first.ref());
  EXPECT_EQ(from_rmm, first.ref());
  EXPECT_EQ(cuda::stream_ref{first.ref()}.get(), first.get());
  EXPECT_EQ(rmm::cuda_stream_view{first}.value(), first.get());
  EXPECT_TRUE(stream_ref{rmm::cuda_stream_default}.is_legacy());
}
#pragma GCC diagnostic pop

TEST_F(interop, ours_fit_their_references_and_owners) {
  cuda::mr::resource_ref<device_accessible> borrowed = spy.pool;
  void* const block = borrowed.allocate(first, 100, 256);
  EXPECT_EQ(spy.pool.usage().live, 100);
  cuda::mr::any_resource<device_accessible> owned = spy.pool;
  owned.deallocate(first, block, 100, 256);
  EXPECT_EQ(spy.pool.usage().live, 0);

  cuda::mr::any_resource<device_accessible> only_owner = make_resource("pool");
  only_owner.deallocate_sync(only_owner.allocate_sync(8, 256), 8, 256);
}

TEST_F(interop, their_references_fit_ours) {
  cuda::mr::resource_ref<device_accessible> theirs = spy.pool;
  device_uvector<int> const borrowing{1, first, theirs};
  device_uvector<int> const owning{1, first, from_cccl(theirs)};
  EXPECT_EQ(spy.pool.usage().live, 8);
}

TEST_F(interop, an_rmm_vector_lives_on_our_pool) {
  MILLPOND_SKIP_UNLESS_GPU();
  {
    rmm::device_uvector<int> values{10, first, spy.pool};
    values.set_element(9, 42, first);
    values.resize(1000, first);
    EXPECT_EQ(values.element(9, first), 42);
    EXPECT_EQ(spy.pool.usage().live, 4000);
  }
  EXPECT_EQ(spy.pool.usage().live, 0);
}

TEST_F(interop, our_pool_can_be_rmms_current_resource) {
  MILLPOND_SKIP_UNLESS_GPU();
  rmm::mr::set_current_device_resource(spy.pool);
  rmm::device_buffer const bytes{64, first};
  rmm::mr::reset_current_device_resource();
  EXPECT_EQ(spy.pool.usage().live, 64);
}

TEST_F(interop, our_vector_lives_on_an_rmm_resource_and_stream) {
  MILLPOND_SKIP_UNLESS_GPU();
  rmm::cuda_stream const theirs;
  rmm::mr::limiting_resource_adaptor limited{
      rmm::mr::pool_memory_resource{rmm::mr::cuda_memory_resource{}, 1_MiB}, 1_MiB};
  {
    device_uvector<int> values{64, theirs, limited};
    values.fill(3);
    values.resize(128, theirs);
    EXPECT_EQ(values.element(63), 3);
    EXPECT_EQ(limited.get_allocated_bytes(), 512);
  }
  EXPECT_EQ(limited.get_allocated_bytes(), 0);
}

TEST_F(interop, our_layers_see_when_theirs_is_full) {
  any_resource const theirs = from_cccl(rmm::mr::limiting_resource_adaptor{spy.pool, 1_KiB});
  EXPECT_THAT([&] { (void)theirs.allocate(first, 2_KiB); },
              ThrowsMessage<out_of_memory>(HasSubstr("limiting_resource_adaptor")));
  device_uvector<char> const spilled{2_KiB, first, make_resource("fallback(to=pool)", theirs)};
  EXPECT_EQ(spy.pool.usage().live, 0);
}

}  // namespace
}  // namespace millpond::test
