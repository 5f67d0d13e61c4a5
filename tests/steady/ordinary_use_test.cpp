// What programs take for granted of an allocator, with no call made to prepare it.

#include "steady/steady_program.hpp"

#include <absl/strings/str_cat.h>
#include <cuda_runtime_api.h>

#include <thread>

namespace millpond::test {
namespace {

void warm_up_and_capture(char const* stack, stream_ref warmed, stream_ref captured,
                         int warm_steps) {
  constexpr std::size_t bytes = 160_MiB;
  any_resource const pool = confine_to_own_streams(make_resource(stack));
  auto const step = [&](stream_ref stream) {
    void* const block = pool.allocate(stream, bytes);
    write(stream, block, 1_KiB, 1);
    check(stream, block, 1_KiB, 1);
    pool.deallocate(stream, block, bytes);
  };
  for (int count = 0; count < warm_steps; ++count) step(warmed);
  warmed.synchronize();
  begin_capture(captured);
  EXPECT_NO_THROW(step(captured));
  launch(end_capture(captured), captured);
  finish_all_work();
}

TEST(ordinary_use, a_capture_gets_the_memory_of_its_warm_up) {
  for (char const* const stack : {"pool(max=256MiB)", "pool(max=256MiB) | cuda", "arena(256MiB)",
                                  "binning | pool(max=256MiB)"}) {
    for (stream_kind const& kind : kinds::all) {
      // A stream's first frees are fenced, and its later ones may not be.
      for (int const warm_steps : {1, 100}) {
        SCOPED_TRACE(absl::StrCat(stack, ", after ", warm_steps, " on ", std::string{kind.name}));
        any_stream const warmed{kind};
        if (kind.can_capture()) warm_up_and_capture(stack, warmed, warmed, warm_steps);
        warm_up_and_capture(stack, warmed, any_stream{kinds::known_blocking}, warm_steps);
      }
    }
  }
}

void expect_device_pointer(resource_ref stack, stream_ref stream) {
  void* const block = stack.allocate(stream, 1_KiB);
  cudaPointerAttributes attributes{};
  EXPECT_EQ(cudaPointerGetAttributes(&attributes, block), cudaSuccess);
  EXPECT_EQ(attributes.devicePointer, block);
  stack.deallocate(stream, block, 1_KiB);
}

TEST(ordinary_use, a_thread_that_has_only_called_millpond_gets_a_device_pointer) {
  MILLPOND_SKIP_UNLESS_GPU();
  for (char const* const text : {"pool", "pool | cuda", "arena(64MiB)", "binning | pool",
                                 "fixed_size(1MiB)", "scratch | pool", "cuda", "async"}) {
    for (stream_kind const& kind : kinds::all) {
      any_stream const stream{kind};
      any_resource const stack = make_resource(text);
      // A later thread may inherit what the library kept for an earlier one.
      for (int thread = 1; thread <= 3; ++thread) {
        std::thread{[&] {
          SCOPED_TRACE(absl::StrCat(text, ", thread ", thread, " on ", std::string{kind.name}));
          expect_device_pointer(stack, stream);
        }}.join();
      }
    }
  }
}

}  // namespace
}  // namespace millpond::test
