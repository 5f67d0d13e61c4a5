// The tests whose names begin with "Fails" must fail, and no others.
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/testing/gtest.hpp>

#include <cstdlib>
#include <vector>

MILLPOND_CHECK_EVERY_TEST();

namespace {

using namespace millpond::literals;

struct block {
  explicit block(std::size_t size) : bytes{size}, data{from.allocate({}, size)} {}  // allocates
  block(block const&) = delete;
  block& operator=(block const&) = delete;
  ~block() { from.deallocate({}, data, bytes); }

  millpond::any_resource from = millpond::current_device_resource();
  std::size_t bytes;
  void* data;
};

/// Leaks the block's device memory, and none of the host's.
void forget(block* leaked) {
  static auto* const all = new std::vector<block*>;
  all->push_back(leaked);
}

TEST(Plain, FailsForALeak) { forget(new block{1_KiB}); }

TEST(Plain, PassesAfterALeak) { block const freed{1_KiB}; }

TEST(Plain, FailsForADoubleFree) {
  block const twice{100};
  twice.from.deallocate({}, twice.data, twice.bytes);
}

TEST(Plain, FailsInItsOwnStack) {
  millpond::scoped_resource const own{millpond::make_resource("pool(max=64MiB)")};
  forget(new block{2_KiB});
}

TEST(Plain, FailsOverItsPeak) {
  MILLPOND_EXPECT_PEAK_AT_MOST(1_MiB, block const first{1_MiB}, second{1});
}

TEST(Plain, PassesAtItsPeak) { MILLPOND_EXPECT_PEAK_AT_MOST(1_MiB, block const only{1_MiB}); }

TEST(Plain, PassesWithAChildThatExits) {
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  EXPECT_EXIT((forget(new block{8}), std::exit(3)), testing::ExitedWithCode(3), "");
}

struct fixture : millpond::testing::leak_checked_test {
  static void SetUpTestSuite() { shared = new block{3_KiB}; }
  static inline block* shared = nullptr;
  block member{64};
};

TEST_F(fixture, PassesWithAMember) { EXPECT_NE(member.data, shared->data); }

TEST_F(fixture, FailsOnceForALeak) { forget(new block{4_KiB}); }

}  // namespace
