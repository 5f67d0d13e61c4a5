#include "driver/page_flags.hpp"
#include "driver/simulated/machine.hpp"
#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>

#include <gmock/gmock.h>

#include <memory>

namespace millpond::test {
namespace {

namespace flag = detail::page_flag;
using detail::simulated::device_traits;
using detail::simulated::session;

constexpr unsigned every_flag =
    flag::file_handle | flag::rdma | flag::decompression | flag::fabric_handle;

/// Makes device 0 another kind of hardware for one test.
class hardware : public ::testing::Test {
 protected:
  void SetUp() override {
    MILLPOND_SKIP_UNLESS_SIMULATED();
    before_ = session()->properties[0];
  }
  void TearDown() override {
    if (IsSkipped()) return;
    become(before_.offered_page_flags, {});
    detail::simulated::set_memory_size(0, before_.total_memory);
  }

  static void become(unsigned offered_flags, device_traits traits) {
    session const state;
    state->properties[0].offered_page_flags = offered_flags;
    state->properties[0].is_integrated = traits.page_cache != 0;
    state->traits[0] = traits;
    std::construct_at(state->chosen_flags.data());
  }

  /// Uses a block of the default stack, and returns the flags of its first page.
  static unsigned flags_in_use() {
    any_resource const pool = make_resource("pool");
    void* const block = pool.allocate({}, 4_MiB);
    write({}, block, 4_MiB, 1);
    check({}, block, 4_MiB, 1);
    unsigned const flags = [block] {
      session const state;
      return state->pages.find(state->addresses.find(detail::address_of(block))->physical)->flags;
    }();
    pool.deallocate({}, block, 4_MiB);
    return flags;
  }

 private:
  detail::device_properties before_;
};

TEST_F(hardware, pages_have_every_flag_that_the_device_takes_and_no_other) {
  for (unsigned offered = 0; offered <= every_flag; ++offered) {
    for (unsigned const refused : {0U, flag::fabric_handle, flag::decompression, every_flag}) {
      become(offered, {.refused_at_creation = refused});
      EXPECT_EQ(flags_in_use(), offered & ~refused);
    }
  }
}

TEST_F(hardware, rdma_that_fails_only_when_a_page_is_opened_is_left_out) {
  become(every_flag, {.refused_at_access = flag::rdma});
  EXPECT_EQ(flags_in_use(), every_flag & ~flag::rdma);
}

TEST_F(hardware, a_device_that_is_full_at_first_loses_no_flag) {
  become(every_flag, {});
  detail::simulated::set_memory_size(0, 64_MiB);
  any_resource const plain = make_resource("cuda");
  void* const all = plain.allocate_sync(64_MiB);
  EXPECT_THROW(static_cast<void>(make_resource("virtual").allocate_sync(1)), out_of_memory);
  plain.deallocate_sync(all, 64_MiB);
  EXPECT_EQ(flags_in_use(), every_flag);
}

TEST_F(hardware, an_integrated_device_gives_more_than_it_calls_free) {
  become(0, {.page_cache = 7_GiB});
  detail::simulated::set_memory_size(0, 8_GiB);
  ASSERT_EQ(available_device_memory().free, 1_GiB);
  any_resource const others = make_resource("cuda");
  void* const taken = others.allocate_sync(1_GiB);
  for (char const* const text : {"pool", "pool(initial=6GiB)", "arena(6GiB)", "pool | cuda"}) {
    any_resource const stack = make_resource(text);
    stack.deallocate_sync(stack.allocate_sync(6_GiB), 6_GiB);
    EXPECT_THROW(static_cast<void>(stack.allocate_sync(7_GiB + 2_MiB)), out_of_memory) << text;
  }
  others.deallocate_sync(taken, 1_GiB);
}

}  // namespace
}  // namespace millpond::test
