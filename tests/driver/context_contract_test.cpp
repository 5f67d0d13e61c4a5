#include "driver/cuda/context.hpp"
#include "driver/driver_fixture.hpp"
#include "driver/resets.hpp"

#include <millpond/config/make_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <thread>

namespace millpond::test {
namespace {

using context_contract = driver_fixture;

TEST_F(context_contract, one_from_cuCtxCreate_is_refused) {
  MILLPOND_SKIP_UNLESS_GPU();
  any_resource const pool = make_resource("pool");
  CUcontext foreign = nullptr;
  MILLPOND_CUDA(cuCtxCreate, 12050)(&foreign, nullptr, 0, detail::cuda::device_handle(0));
  absl::Cleanup const destroy = [&] { MILLPOND_CUDA(cuCtxDestroy, 4000)(foreign); };
  CUstream created = nullptr;
  MILLPOND_CUDA(cuStreamCreate, 2000)(&created, CU_STREAM_NON_BLOCKING);
  EXPECT_THROW(std::ignore = recorded_on(created), cuda_error);
  for (stream_ref const stream : {stream_ref{created}, stream_ref::legacy()}) {
    EXPECT_THAT([&] { std::ignore = pool.allocate(stream, 1); },
                testing::ThrowsMessage<cuda_error>(testing::HasSubstr("from cuCtxCreate")));
  }
}

TEST_F(context_contract, fences_and_the_wait_for_the_device_reach_a_green_one) {
  MILLPOND_SKIP_UNLESS_GPU();
  CUdevice const device = detail::cuda::device_handle(0);
  CUdevResource processors{};
  MILLPOND_CUDA(cuDeviceGetDevResource, 12040)(device, &processors, CU_DEV_RESOURCE_TYPE_SM);
  CUdevResourceDesc description = nullptr;
  MILLPOND_CUDA(cuDevResourceGenerateDesc, 12040)(&description, &processors, 1);
  CUgreenCtx green = nullptr;
  MILLPOND_CUDA(cuGreenCtxCreate, 12040)(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
  absl::Cleanup const destroy = [&] { MILLPOND_CUDA(cuGreenCtxDestroy, 12040)(green); };
  CUstream stream = nullptr;
  MILLPOND_CUDA(cuGreenCtxStreamCreate, 12050)(&stream, green, CU_STREAM_NON_BLOCKING, 0);
  EXPECT_EQ(driver.device_of(stream), 0);

  stall held{stream};
  event const fence = recorded_on(stream);
  EXPECT_FALSE(driver.has_passed(0, fence.get()));
  expect_device_wait_to_outlast(held);
  EXPECT_TRUE(driver.has_passed(0, fence.get()));
  driver.destroy_stream({0, stream});
}

CUcontext current_context() {
  CUcontext context = nullptr;
  MILLPOND_CUDA(cuCtxGetCurrent, 4000)(&context);
  return context;
}

TEST_F(context_contract, binding_gives_a_new_thread_the_primary_one) {
  MILLPOND_SKIP_UNLESS_GPU();
  std::thread{[&] {
    EXPECT_EQ(current_context(), nullptr);
    driver.bind_context();
    EXPECT_EQ(current_context(), detail::cuda::primary_context(0));
  }}.join();
}

TEST_F(context_contract, binding_leaves_one_from_cuCtxCreate) {
  MILLPOND_SKIP_UNLESS_GPU();
  CUcontext foreign = nullptr;
  MILLPOND_CUDA(cuCtxCreate, 12050)(&foreign, nullptr, 0, detail::cuda::device_handle(0));
  absl::Cleanup const destroy = [&] { MILLPOND_CUDA(cuCtxDestroy, 4000)(foreign); };
  driver.bind_context();
  EXPECT_EQ(current_context(), foreign);
}

TEST_F(context_contract, binding_leaves_the_current_device) {
  int const last = driver.device_count() - 1;
  scoped_device const chosen{last};
  driver.bind_context();
  EXPECT_EQ(driver.current_device(), last);
}

TEST_F(context_contract, a_stream_has_a_device_in_an_invalidated_capture) {
  raw_stream const stream = make_stream();
  begin_capture(stream);
  EXPECT_THROW(driver.synchronize(on(stream)), cuda_error);
  EXPECT_EQ(driver.device_of(stream.get()), 0);
  EXPECT_THROW(std::ignore = end_capture(stream), cuda_error);
}

TEST(reset_contract, events_and_pages_outlast_a_reset_and_stream_ids_are_not_reused) {
  detail::driver& driver = detail::active_driver();
  detail::device_stream const legacy{0, stream_ref::legacy().get()};
  std::size_t const bytes = driver.properties(0).page_granularity;
  detail::address const at = driver.reserve_addresses(0, bytes, bytes).value_or(0);
  detail::page_handle const page = driver.create_page(0, bytes).value_or(0);
  driver.map(0, at, bytes, page);
  driver.grant_access(0, at, bytes);
  write(stream_ref::legacy(), detail::pointer_to(at), bytes, 9);
  auto* const event = driver.create_event(0);
  driver.record(event, legacy);
  detail::stream_id const old_id = driver.id_unless_capturing(driver.create_stream(0, false, 0));
  detail::context_generation const before = driver.generation_of(0);

  reset_device();
  EXPECT_TRUE(detail::is_reset_suspected);
  EXPECT_EQ(driver.generation_of(0), before + 1);
  EXPECT_GT(driver.id_unless_capturing(make_raw_stream().get()), old_id);
  check(stream_ref::legacy(), detail::pointer_to(at), bytes, 9);
  EXPECT_TRUE(driver.has_passed(0, event));
  driver.wait_on_stream(legacy, event);
  {
    stall const held{stream_ref::legacy()};
    driver.record(event, legacy);
    EXPECT_FALSE(driver.has_passed(0, event));
  }
  driver.wait_on_host(0, event);
  driver.destroy_event(0, event);
  driver.unmap(0, at, bytes);
  driver.release_page(0, page);
  driver.free_addresses(0, at, bytes);
}

TEST(reset_contract, the_wait_for_the_device_works_after_one) {
  detail::active_driver().wait_for_device(0);
  reset_device();
  raw_stream const stream = make_raw_stream();
  for (int round = 0; round < 2; ++round) {
    stall held{stream.get()};
    expect_device_wait_to_outlast(held);
  }
}

TEST(reset_contract, one_right_after_the_first_call_is_announced) {
  detail::driver& driver = detail::active_driver();
  reset_device();
  detail::context_generation const before = driver.generation_of(0);
  detail::is_reset_suspected = false;
  std::ignore = driver.free_memory(0);
  reset_device();
  EXPECT_EQ(detail::quick_generation_of(0), before + 1);
}

}  // namespace
}  // namespace millpond::test
