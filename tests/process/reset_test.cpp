#include "process/own_process.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/pinned_vector.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <sys/mman.h>

#include <list>
#include <numeric>

namespace millpond::test {
namespace {

using testing::HasSubstr;

auto throws_saying(char const* words) {
  return testing::ThrowsMessage<cuda_error>(HasSubstr(words));
}

/// Stacks with idle memory, events and live blocks on every kind of stream.
struct used_stacks {
  explicit used_stacks(std::span<char const* const> texts) {
    raw_stream const raw = make_raw_stream();
    for (char const* const text : texts) {
      any_resource const& stack = stacks.emplace_back(make_resource(text));
      for (stream_ref const on : {owned.ref(), stream_ref::legacy(), stream_ref::per_thread()}) {
        write(on, buffers.emplace_back(1_KiB, on, stack).data(), 1_KiB, 1);
        use(stack, on);
      }
      use(stack, raw);
      stack.deallocate_sync(stack.allocate_sync(1_KiB), 1_KiB);
    }
  }

  stream owned;
  std::list<any_resource> stacks;
  std::list<device_buffer> buffers;
};

/// Goes through staging buffers, the fill kernel and the default pinned pool.
void use_containers() {
  struct triple {
    int first, second, third;
  };
  stream const on;
  device_uvector<triple> filled{1_MiB, on};
  filled.fill({1, 2, 3});
  EXPECT_EQ(filled.back_element().third, 3);

  std::vector<int> host(1_MiB);
  std::iota(host.begin(), host.end(), 0);
  device_uvector<int> values{host.size(), on};
  values.copy_from_host(host);
  EXPECT_TRUE(values.to_host() == host);
  pinned_vector<int> pinned(100, on);
  values.resize(pinned.size());
  values.copy_to_host(pinned);
  EXPECT_EQ(pinned.back(), 99);
}

TEST(reset, leaves_each_stack_working_or_refusing_before_any_call_reaches_the_driver) {
  used_stacks outlasting{stacks_that_outlast_resets};
  used_stacks emptied{stacks_that_a_reset_empties};
  reset_device();

  for (any_resource const& stack : emptied.stacks) {
    SCOPED_TRACE(stack.describe());
    for (stream_ref const on :
         {stream_ref::legacy(), stream_ref::none(), stream_ref::per_thread()}) {
      EXPECT_THAT([&] { std::ignore = stack.allocate(on, 1_KiB); },
                  throws_saying("lost its memory in a reset of device 0"));
    }
  }
  stream const fresh;
  raw_stream const raw = make_raw_stream();
  for (any_resource const& stack : outlasting.stacks) {
    SCOPED_TRACE(stack.describe());
    for (stream_ref const on :
         {stream_ref::legacy(), stream_ref::per_thread(), fresh.ref(), stream_ref{raw}}) {
      use(stack, on);
      use(stack, on, 40_MiB);
    }
    stack.deallocate_sync(stack.allocate_sync(1_KiB), 1_KiB);
    EXPECT_THAT([&] { std::ignore = stack.allocate(outlasting.owned, 1_KiB); },
                throws_saying("reset destroyed the stream"));
  }
  EXPECT_THAT([&] { outlasting.owned.synchronize(); }, throws_saying("reset destroyed the stream"));

  // The old blocks go while new ones, which CUDA may put at the same addresses, are live.
  used_stacks const remade{stacks_that_a_reset_empties};
  outlasting.buffers.clear();
  emptied.buffers.clear();
  emptied.stacks.clear();
  for (any_resource const& stack : outlasting.stacks) {
    stack.trim();
    EXPECT_EQ(stack.usage().live, 0U) << stack.describe();
  }
  for (device_buffer const& each : remade.buffers) check(each.stream(), each.data(), 1_KiB, 1);
}

TEST(reset, a_late_free_of_a_lost_block_spares_its_successor) {
  cuda_resource const resource;
  reset_device();
  void* const lost = resource.allocate_sync(4_MiB);
  reset_device();
  void* const successor = cuda_resource{}.allocate_sync(4_MiB);
  EXPECT_NE(successor, lost);
  resource.deallocate_sync(lost, 4_MiB);
  write({}, successor, 4_MiB, 1);
  resource.deallocate({}, successor, 4_MiB);
}

TEST(reset, leaves_the_current_resource_and_the_containers_working) {
  use_containers();
  device_uvector<int> kept{1000, stream{}};
  reset_device();
  use_containers();
}

TEST(reset, remakes_a_default_stack_that_lost_its_memory) {
  run_in_own_process([] {
    setenv("MILLPOND_RESOURCE", "pool | cuda", 1);  // NOLINT(concurrency-mt-unsafe)
    device_buffer const kept{1_KiB, stream_ref::legacy()};
    reset_device();
    use(current_device_resource(), stream_ref::legacy(), 1_KiB);
    EXPECT_THAT(take_faults(), testing::IsEmpty());
  });
}

TEST(reset, lets_a_large_pinned_block_be_freed_for_the_host) {
  any_resource const pinned = make_resource("pinned");
  void* const large = pinned.allocate_sync(4_MiB);
  reset_device();
  pinned.deallocate_sync(large, 4_MiB);
  unsigned char is_resident = 0;
  EXPECT_NE(mincore(large, 1, &is_resident), 0);
}

TEST(reset, leaves_what_is_asleep_whole) {
  any_resource const stack = make_resource("pool");
  device_buffer kept{5_MiB, stream_ref::legacy(), stack};
  write(stream_ref::legacy(), kept.data(), kept.size(), 9);
  for (int round = 0; round < 2; ++round) {
    stack.sleep();
    if (round == 0) reset_device();
    stack.wake();
    check(stream_ref::legacy(), kept.data(), kept.size(), 9);
  }
  EXPECT_EQ(stack.usage().saved, kept.size());
}

TEST(sticky_error, is_named_by_each_call_that_needs_the_device_and_lets_everything_end) {
  run_in_own_process([] {
    {
      used_stacks const used{all_stacks()};
      device_uvector<int> values{4_MiB, used.owned};
      cause_sticky_error();
      for (any_resource const& stack : used.stacks) {
        SCOPED_TRACE(stack.describe());
        EXPECT_THAT([&] { std::ignore = stack.allocate(used.owned, 200_MiB); },
                    throws_saying("illegal memory access"));
      }
      EXPECT_THAT([&] { std::ignore = values.to_host(); }, throws_saying("illegal memory access"));
    }
    for (kept_report const& each : take_reports()) {
      // What could not be freed is then a leak in the layer below.
      if (each.kind == report_kind::leak) continue;
      EXPECT_THAT(each.message, HasSubstr("illegal memory access"));
    }
  });
}

}  // namespace
}  // namespace millpond::test
