#include "diagnostics/matchers.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/pools/scratch_resource.hpp>
#include <millpond/testing/failing.hpp>
#include <millpond/testing/leak_check.hpp>

#include <list>
#include <optional>
#include <thread>

namespace millpond::test {
namespace {

using testing::check_failed;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::leak_check;
using testing::peak_check;

struct block {
  explicit block(std::size_t size, any_resource const& resource = current_device_resource())
      : from{resource}, bytes{size}, data{from.allocate_sync(size)} {}
  block(block const&) = delete;
  block& operator=(block const&) = delete;
  ~block() { from.deallocate_sync(data, bytes); }

  any_resource from;
  std::size_t bytes;
  void* data;
};

/// Empty if `work` throws no `check_failed`.
std::string failure_of(std::function<void()> const& work) {
  try {
    work();
    return {};
  } catch (check_failed const& failure) {
    return failure.what();
  }
}

TEST(leak_check, sees_every_thread_and_device) {
  leak_check const check;
  std::list<block> blocks;
  for (int device = 0; device < device_count(); ++device) {
    std::thread{[&] { blocks.emplace_back(100, per_device_resource(device)); }}.join();
  }
  EXPECT_EQ(check.leaks().count(), device_count());
  blocks.clear();
  EXPECT_TRUE(check.leaks().empty());
}

TEST(leak_check, is_not_fooled_by_the_free_of_an_older_block) {
  std::optional<block> older{100};
  leak_check check;
  older.reset();
  block const newer{100};
  EXPECT_THAT(failure_of([&] { check.verify(); }), ContainsRegex("^leaked 100 B in 1 block"));
  EXPECT_EQ(failure_of([&] { check.verify(); }), "");
}

TEST(leak_check, counts_once_whatever_is_installed) {
  leak_check const check;
  for (any_resource const& stack :
       {make_resource("pool | cuda"), make_resource("pool", current_device_resource()),
        make_resource("tracking", current_device_resource())}) {
    scoped_resource const installed{stack};
    block const held{100};
    EXPECT_EQ(check.leaks().bytes(), 100) << stack.describe();
  }
}

TEST(leak_check, passes_over_what_is_exempt) {
  leak_check const check;
  std::optional<block> cache;
  {
    scoped_leak_exemption const deliberate;
    cache.emplace(100);
  }
  block const other{7};
  EXPECT_EQ(check.leaks().bytes(), 7);
}

TEST(leak_check, tells_the_handler_once_when_nested) {
  std::optional<block> kept;
  {
    leak_check const outer;
    leak_check const inner;
    kept.emplace(100);
  }
  EXPECT_THAT(take_reports(), ElementsAre(reported(report_kind::leak, "^leaked 100 B")));
}

TEST(leak_check, hands_a_framework_the_line_of_a_bad_free) {
  std::vector<testing::failure> failures;
  leak_check const check{[&](testing::failure const& found) { failures.push_back(found); }};
  auto const resource = current_device_resource();
  void* const data = resource.allocate_sync(100);
  int const line = __LINE__ + 1;
  resource.deallocate_sync(data, 64);
  resource.deallocate_sync(data, 100);
  resource.deallocate_sync(data, 100);
  ASSERT_EQ(failures.size(), 2);
  EXPECT_THAT(failures[0].message, ContainsRegex("has 100 bytes" + frame_at(line)));
  EXPECT_EQ(failures[0].line, line);
  EXPECT_THAT(failures[1].message, ContainsRegex("freed twice.*" + frame_at(line + 2)));
}

TEST(leak_check, has_guards_look_at_their_quarantines) {
  scoped_resource const guarded{make_resource("guard | pool")};
  leak_check check;
  void* const stale = block{100}.data;
  write(stream_ref::legacy(), stale, 1, 7);
  finish_all_work();
  EXPECT_THAT(failure_of([&] { check.verify(); }), ContainsRegex("^write after free"));
}

TEST(leak_check, follows_a_block_that_grows) {
  leak_check const check;
  device_buffer buffer{32_MiB, stream_ref{}};
  buffer.reserve(48_MiB);
  EXPECT_EQ(check.leaks().bytes(), 48_MiB);
}

TEST(leak_check, sees_a_resource_that_is_passed_by_hand) {
  any_resource const pool = make_resource("pool");
  leak_check const check;
  device_buffer const buffer{100, stream_ref{}, pool};
  scoped_resource const installed{pool};
  pool.deallocate_sync(current_device_resource().allocate_sync(7), 7);
  EXPECT_EQ(check.leaks().bytes(), 100);
}

TEST(leak_check, starts_a_stack_at_the_programs_own_line) {
  leak_check const check;
  int const line = __LINE__ + 1;
  auto const buffer = std::make_unique<device_buffer>(100, stream_ref{});
  EXPECT_THAT(check.leaks().describe(), ContainsRegex(frame_at(line)));
}

TEST(leak_check, counts_once_through_a_users_own_adaptor) {
  struct padding {
    void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
      return below.allocate(stream, bytes + 1, alignment);
    }
    void deallocate(stream_ref stream, void* data, std::size_t bytes, std::size_t alignment) {
      below.deallocate(stream, data, bytes + 1, alignment);
    }
    any_resource below = current_device_resource();
  } padded;
  leak_check const check;
  device_buffer const buffer{100, stream_ref{}, padded};
  EXPECT_EQ(check.leaks().bytes(), 100);
}

TEST(leak_check, knows_that_a_scratch_scope_frees) {
  leak_check const check;
  scratch_resource const scratch{current_device_resource(), stream_ref{}};
  {
    scratch_scope step{scratch, {}};
    EXPECT_NE(step.allocate(100), nullptr);
    EXPECT_EQ(check.leaks().bytes(), 100);
  }
  EXPECT_TRUE(check.leaks().empty());
}

TEST(peak_check, counts_only_its_own_scope_and_shows_who_passed_the_limit) {
  peak_check const outer;
  std::optional<block> older{1000};
  peak_check check{299};
  older.reset();
  {
    block const first{100};
    block const second{200};
    block const third{50};
  }
  block const later{10};
  EXPECT_EQ(outer.peak(), 1000);
  EXPECT_EQ(check.peak(), 350);
  EXPECT_THAT(failure_of([&] { check.verify(); }),
              ContainsRegex("peak of 350 B .* limit of 299 B .* by 300 B in 2 blocks"));
}

TEST(peak_check, tells_the_handler_at_its_end) {
  {
    peak_check const met{100};
    block const exact{100};
  }
  EXPECT_THAT(take_reports(), IsEmpty());
  {
    peak_check const missed{99};
    block const over{100};
  }
  EXPECT_THAT(take_reports(), ElementsAre(reported(report_kind::leak, "over the limit")));
}

TEST(failing, fails_the_nth_and_no_other) {
  auto const failing = *find_layer<testing::failing_adaptor>(make_resource("failing(2) | pool"));
  block const first{8, failing};
  EXPECT_FALSE(failing.has_failed());
  EXPECT_THROW(block(8, failing), out_of_memory);
  block const third{8, failing};
  EXPECT_TRUE(failing.has_failed());
  EXPECT_EQ(failing.attempts(), 3);
}

TEST(failing, each_in_turn_finds_a_leak_on_the_way_out) {
  EXPECT_EQ(testing::fail_each_allocation([] {
              block const first{1};
              block const second{2};
            }),
            2);

  std::list<block> unowned;
  auto const careless = [&] {
    unowned.emplace_back(1);
    block const second{2};
    unowned.clear();
  };
  EXPECT_THAT(failure_of([&] { testing::fail_each_allocation(careless); }),
              ContainsRegex("^when allocation 2 failed: leaked 1 B"));
}

}  // namespace
}  // namespace millpond::test
