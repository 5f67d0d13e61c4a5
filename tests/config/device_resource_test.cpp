#include "support/test_device.hpp"

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace millpond {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct own_resource {
  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const {
    return upstream.allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) const {
    upstream.deallocate(stream, block, bytes, alignment);
  }
  [[nodiscard]] static std::string describe() { return "own"; }

  any_resource upstream = make_resource("cuda");
};

/// Each test starts as a process does, with no resource made.
class device_resource : public ::testing::Test {
 protected:
  void SetUp() override { start_afresh(); }
  void TearDown() override { start_afresh(); }

  static void start_afresh() {
    unsetenv("MILLPOND_RESOURCE");
    unsetenv("MILLPOND_ADAPTORS");
    for (int device = 0; device < device_count(); ++device) {
      reset_per_device_resource(device);
    }
  }
  static std::string in_force() { return current_device_resource().describe(); }
};

TEST_F(device_resource, is_one_pool_by_default) {
  setenv("MILLPOND_RESOURCE", " ", 1);
  EXPECT_EQ(in_force(), "pool | virtual");
  EXPECT_TRUE(current_device_resource() == per_device_resource(current_device()));
}

TEST_F(device_resource, comes_from_the_environment) {
  setenv("MILLPOND_RESOURCE", "limiting(1GiB) | cuda", 1);
  setenv("MILLPOND_ADAPTORS", "statistics", 1);
  EXPECT_EQ(in_force(), "statistics | limiting(1GiB) | cuda");
  EXPECT_EQ(find_layer<limiting_adaptor>(current_device_resource())->limit(), 1_GiB);
}

TEST_F(device_resource, a_bad_variable_is_named_and_changes_nothing) {
  setenv("MILLPOND_RESOURCE", "pol", 1);
  EXPECT_THAT(in_force, ThrowsMessage<std::invalid_argument>(HasSubstr("bad MILLPOND_RESOURCE")));
  set_current_device_resource(make_resource("cuda"));
  setenv("MILLPOND_ADAPTORS", "pool", 1);
  EXPECT_THAT([] { set_current_device_resource(make_resource("pool")); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("bad MILLPOND_ADAPTORS")));
  EXPECT_EQ(in_force(), "cuda");
}

TEST_F(device_resource, the_default_is_made_only_if_used) {
  setenv("MILLPOND_RESOURCE", "this would throw", 1);
  any_resource const before = set_current_device_resource(make_resource("cuda"));
  setenv("MILLPOND_RESOURCE", "statistics", 1);
  void* const block = before.allocate_sync(100);
  set_current_device_resource(before);
  EXPECT_TRUE(current_device_resource() == before);
  EXPECT_EQ(find_layer<statistics_adaptor>(before)->statistics().bytes.current, 100);
  current_device_resource().deallocate_sync(block, 100);
}

TEST_F(device_resource, a_reference_can_save_and_restore_it) {
  resource_ref const saved = current_device_resource();
  set_current_device_resource(make_resource("cuda"));
  set_current_device_resource(saved);
  EXPECT_EQ(in_force(), "pool | virtual");
}

TEST_F(device_resource, a_users_own_is_moved_in) {
  set_current_device_resource(own_resource{});
  ASSERT_TRUE(find_layer<shared_resource<own_resource>>(current_device_resource()));
  current_device_resource().deallocate_sync(current_device_resource().allocate_sync(100), 100);
}

TEST_F(device_resource, a_stack_that_borrows_is_refused_outside_a_scope_that_lends) {
  own_resource own;
  own_resource other;
  auto const is_refused = ThrowsMessage<std::invalid_argument>(HasSubstr("only borrows \"own\""));
  EXPECT_THAT([&] { set_current_device_resource(resource_ref{own}); }, is_refused);
  EXPECT_THAT([&] { set_current_device_resource(make_resource("tracking", own)); }, is_refused);
  EXPECT_EQ(in_force(), "pool | virtual");
  {
    scoped_resource const lent{own};
    set_current_device_resource(statistics_adaptor{current_device_resource()});
    EXPECT_EQ(in_force(), "statistics | own");
    EXPECT_THAT([&] { set_current_device_resource(resource_ref{other}); }, is_refused);
  }
  EXPECT_THAT([&] { set_current_device_resource(resource_ref{own}); }, is_refused);
}

TEST_F(device_resource, a_shared_reference_installs_an_object_that_outlives_it) {
  own_resource own;
  set_current_device_resource(share<resource_ref>(own));
  EXPECT_EQ(in_force(), "own");
  reset_current_device_resource();
}

TEST_F(device_resource, the_adaptors_wrap_each_stack_once) {
  setenv("MILLPOND_ADAPTORS", "statistics", 1);
  {
    scoped_resource const before_first_use{make_resource("cuda")};
  }
  any_resource const first = current_device_resource();
  {
    scoped_resource const replaced{make_resource("cuda")};
    EXPECT_EQ(in_force(), "statistics | cuda");
    scoped_resource const layered{limiting_adaptor{current_device_resource(), 1_MiB}};
    EXPECT_EQ(in_force(), "limiting(1MiB) | statistics | cuda");
  }
  EXPECT_EQ(in_force(), "statistics | pool | virtual");
  EXPECT_TRUE(current_device_resource() == first);
}

TEST_F(device_resource, each_device_has_its_own) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  EXPECT_EQ(per_device_resource(1).device(), 1);
  EXPECT_THAT([] { set_per_device_resource(1, current_device_resource()); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("belongs to device 0")));
  {
    scoped_resource const replaced{make_resource("cuda")};
    set_current_device(1);
    EXPECT_EQ(in_force(), "pool | virtual");
  }
  set_current_device(0);
  EXPECT_EQ(in_force(), "pool | virtual");
}

TEST_F(device_resource, a_device_must_exist) {
  EXPECT_THROW((void)per_device_resource(-1), std::invalid_argument);
  EXPECT_THROW((void)per_device_resource(device_count()), std::invalid_argument);
  EXPECT_THROW(set_per_device_resource(1 << 30, make_resource("cuda")), std::invalid_argument);
}

TEST_F(device_resource, may_be_replaced_while_threads_use_it) {
  any_resource const pool = make_resource("pool");
  std::atomic<int> uses{0};
  std::vector<std::jthread> users;
  users.reserve(8);
  for (int user = 0; user < 8; ++user) {
    users.emplace_back([&](std::stop_token const& stop) {
      for (; !stop.stop_requested(); ++uses) {
        any_resource const current = current_device_resource();
        current.deallocate_sync(current.allocate_sync(256), 256);
      }
    });
  }
  for (int round = 0; round < 100 || uses < 5000; ++round) {
    set_current_device_resource(statistics_adaptor{pool});
  }
  users.clear();
  EXPECT_EQ(pool.usage().live, 0U);
}

TEST_F(device_resource, works_while_the_process_exits) {
  struct late_user {
    ~late_user() {
      if (block != nullptr) current_device_resource().deallocate(stream_ref{}, block, 100);
    }
    void* block = nullptr;
  };
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  EXPECT_EXIT(
      {
        static late_user user;
        set_report_handler([](report const&) { std::abort(); });
        user.block = current_device_resource().allocate(stream_ref{}, 100);
        std::exit(0);
      },
      ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace millpond
