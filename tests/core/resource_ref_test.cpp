#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/report.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

using ::testing::HasSubstr;

/// The least that a user's resource has.
struct counting_resource {
  explicit counting_resource(std::atomic<int>* ends = nullptr) : destructions{ends} {}
  counting_resource(counting_resource const&) = delete;
  counting_resource& operator=(counting_resource const&) = delete;
  ~counting_resource() {
    if (destructions != nullptr) ++*destructions;
  }

  void* allocate(cudaStream_t stream, std::size_t bytes, std::size_t alignment) {
    ++live;
    return upstream.allocate(stream, bytes, alignment);
  }
  void deallocate(cudaStream_t stream, void* block, std::size_t bytes, std::size_t alignment) {
    --live;
    upstream.deallocate(stream, block, bytes, alignment);
  }

  std::atomic<int>* destructions;
  cuda_resource upstream;
  int live = 0;
};

struct mapped_resource : counting_resource {
  using counting_resource::counting_resource;
  static constexpr memory_access access = memory_access::host_device;
};

static_assert(resource<counting_resource> && resource<resource_ref> && !resource<int>);
static_assert(!std::convertible_to<counting_resource, resource_ref>, "a temporary would dangle");
static_assert(!std::convertible_to<cuda_resource, host_resource_ref>);
static_assert(std::convertible_to<any_host_device_resource, resource_ref>);

TEST(resource_ref, borrows_a_users_resource_and_supplies_the_synchronous_calls) {
  counting_resource user;
  resource_ref const ref = user;
  any_resource const borrowed = ref;
  void* const block = borrowed.allocate_sync(100);
  EXPECT_EQ(user.live, 1);
  EXPECT_THROW(ref.record_use(block, {}), std::logic_error);
  ref.deallocate({}, block, 100);
  EXPECT_EQ(user.live, 0);
  EXPECT_EQ(ref.identity(), &user);
  EXPECT_TRUE(ref == borrowed && ref != cuda_resource{});
  EXPECT_THAT(ref.describe(), HasSubstr("counting_resource"));
}

TEST(resource_ref, checks_arguments_before_any_layer_sees_them) {
  counting_resource user;
  resource_ref const ref = user;
  EXPECT_EQ(ref.allocate({}, 0), nullptr);
  ref.deallocate({}, nullptr, 0);
  EXPECT_THROW(static_cast<void>(ref.allocate({}, 0, 3)), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(ref.allocate({}, 8, 0)), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(ref.allocate({}, ~std::size_t{0})), out_of_memory);
  EXPECT_EQ(user.live, 0);
}

TEST(resource_ref, keeps_a_temporary_alive_through_conversions_and_copies) {
  std::atomic<int> destructions = 0;
  std::optional<host_device_resource_ref> first = share<mapped_resource>(&destructions);
  std::optional<resource_ref> converted = *first;
  first.reset();
  std::optional<resource_ref> copied = converted;
  converted.reset();
  resource_ref assigned = cuda_resource{};
  assigned = *copied;
  copied.reset();
  ASSERT_EQ(destructions, 0);
  assigned.deallocate({}, assigned.allocate({}, 100), 100);
  assigned = cuda_resource{};
  EXPECT_EQ(destructions, 1);
}

TEST(resource_ref, takes_no_share_of_a_named_resource) {
  std::atomic<int> destructions = 0;
  std::optional named{share<counting_resource>(&destructions)};
  resource_ref const ref = *named;
  EXPECT_TRUE(ref == *named);
  named.reset();
  EXPECT_EQ(destructions, 1);
}

TEST(out_of_memory, can_be_made_of_a_message_alone) {
  out_of_memory error{"the ring is full"};
  EXPECT_STREQ(error.what(), "out of memory: the ring is full");
  error.set_stack("tracking | ring");
  EXPECT_STREQ(error.what(), "out of memory in \"tracking | ring\": the ring is full");
}

TEST(shared_resource, lives_as_long_as_the_stack_on_it_and_can_be_found_there) {
  std::atomic<int> destructions = 0;
  std::optional<any_resource> stack = pool_resource{share<counting_resource>(&destructions)};
  stack->deallocate({}, stack->allocate({}, 100), 100);
  EXPECT_EQ((*find_layer<shared_resource<counting_resource>>(*stack))->live, 1);
  EXPECT_TRUE(find_layer<pool_resource>(*stack) == *stack);
  EXPECT_EQ(destructions, 0);
  stack.reset();
  EXPECT_EQ(destructions, 1);
}

TEST(layer_share, the_last_owner_of_either_kind_destroys_the_layer_once) {
  for (int round = 0; round < 200; ++round) {
    std::atomic<int> destructions = 0;
    std::optional lasting{share<counting_resource>(&destructions)};
    std::vector<std::jthread> threads;
    for (int each = 0; each < 3; ++each) {
      threads.emplace_back([&, brief = resource_ref{*lasting}.brief_share()]() mutable {
        for (int step = 0; step < 200; ++step) {
          brief = step % 7 == 0 ? detail::layer_share{brief} : detail::layer_share::brief(*brief);
        }
        EXPECT_EQ(destructions, 0);
      });
    }
    lasting.reset();
    threads.clear();
    ASSERT_EQ(destructions, 1);
  }
}

TEST(reports, go_to_the_handler_in_force_which_may_throw) {
  int calls = 0;
  report_handler before = set_report_handler([&](report const& fault) {
    ++calls;
    throw std::runtime_error{std::string{fault.message}};
  });
  send_report({report_kind::leak, "lost"});
  set_report_handler(std::move(before));
  EXPECT_EQ(calls, 1);
}

TEST(units, are_rounded_for_people_and_exact_for_descriptions) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536_MiB), "1.50 GiB");
  EXPECT_EQ(memory_amount{1536_MiB}.describe(), "1536MiB");
  EXPECT_EQ(memory_amount{1025}.describe(), "1025");
  EXPECT_EQ(memory_amount::percent(12.5).describe(), "12.5%");
  EXPECT_EQ(memory_amount::percent(12.5).bytes(8_GiB), 1_GiB);
  EXPECT_THROW(static_cast<void>(memory_amount::percent(101)), std::invalid_argument);
}

}  // namespace
}  // namespace millpond::test
