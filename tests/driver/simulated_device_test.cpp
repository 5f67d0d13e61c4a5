#include "driver/driver_fixture.hpp"
#include "driver/simulated/controls.hpp"
#include "driver/transfers.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;
using detail::pointer_to;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Where it is stricter than a GPU: each of these mistakes must show.
class simulated_device : public driver_fixture {
 protected:
  void SetUp() override { MILLPOND_SKIP_UNLESS_SIMULATED(); }

  static void expect_fault(char const* words) {
    EXPECT_THAT(take_faults(), ElementsAre(HasSubstr(words)));
  }

  raw_stream first = make_stream();
  raw_stream second = make_stream();
  std::shared_ptr<void> owner = make_block(4_MiB);
  char* block = static_cast<char*>(owner.get());
};

TEST_F(simulated_device, finds_unordered_uses_of_one_byte) {
  write(first.get(), block, 1_MiB + 1, 1);
  write(second.get(), block + 1_MiB, 1_MiB, 1);
  expect_fault("nothing orders a write");

  write(first.get(), block, 1, 1);
  check(second.get(), block, 1, 1);
  expect_fault("nothing orders a check");

  check(first.get(), block, 100, 1);
  check(second.get(), block, 200, 1);
  write(second.get(), block + 99, 1, 1);
  expect_fault("after an earlier check");
}

TEST_F(simulated_device, accepts_uses_that_are_apart_or_ordered) {
  raw_stream const third = make_stream();
  write(first.get(), block, 100, 1);
  write(second.get(), block + 100, 100, 2);
  order_after(second.get(), first.get());
  order_after(third.get(), second.get());
  write(third.get(), block, 200, 3);
  driver.synchronize(on(third));
  check(first.get(), block, 200, 3);
  check(second.get(), block, 200, 3);
  EXPECT_THAT(take_faults(), IsEmpty());
}

TEST_F(simulated_device, a_wait_covers_no_work_after_the_record) {
  event const stale = recorded_on(first.get());
  write(first.get(), block, 1, 1);
  driver.wait_on_stream(on(second), stale.get());
  write(second.get(), block, 1, 2);
  expect_fault("nothing orders");
}

TEST_F(simulated_device, a_reused_handle_is_a_new_stream) {
  auto* const handle = first.get();
  write(first.get(), block, 1, 1);
  first.reset();
  first = make_stream();
  EXPECT_EQ(first.get(), handle);
  write(first.get(), block, 1, 2);
  expect_fault("nothing orders");
}

TEST_F(simulated_device, the_branches_of_a_graph_run_side_by_side) {
  begin_capture(first.get());
  order_after(second.get(), first.get());
  write(first.get(), block, 1, 1);
  write(second.get(), block, 1, 2);
  order_after(first.get(), second.get());
  graph const racing = end_capture(first.get());
  EXPECT_THAT(take_faults(), IsEmpty());
  launch(racing, first.get());
  expect_fault("nothing orders");
}

TEST_F(simulated_device, a_dead_handle_is_a_fault) {
  detail::device_stream const dead = on(second);
  second.reset();
  EXPECT_THROW(driver.synchronize(dead), cuda_error);
  expect_fault("not a live one");

  auto* const gone = make_event().get();
  EXPECT_THROW(driver.record(gone, on(first)), cuda_error);
  expect_fault("not a live one");
}

TEST_F(simulated_device, memory_must_outlast_its_work) {
  void* const brief = driver.allocate(0, 3_MiB);
  write(first.get(), brief, 1, 1);
  driver.free(0, brief);
  expect_fault("freed while a write");
  write(first.get(), brief, 1, 1);
  expect_fault("not all mapped");
  write(first.get(), block + 4_MiB - 1, 2, 1);
  EXPECT_THAT(take_faults(), testing::Not(IsEmpty()));
}

TEST_F(simulated_device, follows_a_byte_through_its_aliases) {
  detail::address const at = driver.reserve_addresses(0, 4_MiB, 2_MiB).value();
  detail::page_handle const page = driver.create_page(0, 2_MiB).value();
  driver.map(0, at, 2_MiB, page);
  driver.map(0, at + 2_MiB, 2_MiB, page);
  driver.release_page(0, page);
  write(first.get(), pointer_to(at), 1, 1);
  expect_fault("not all mapped");

  driver.grant_access(0, at, 4_MiB);
  write(first.get(), pointer_to(at), 1, 1);
  write(second.get(), pointer_to(at + 2_MiB), 1, 2);
  expect_fault("nothing orders");

  write(first.get(), pointer_to(at), 1, 1);
  driver.unmap(0, at + 2_MiB, 2_MiB);
  driver.unmap(0, at, 2_MiB);
  expect_fault("unmapped while a write");
  driver.free_addresses(0, at, 4_MiB);
}

TEST_F(simulated_device, work_takes_effect_only_when_the_host_waits) {
  EXPECT_TRUE(driver.has_passed(0, recorded_on(first.get()).get()));
  char source = 'a';
  char seen = ' ';
  detail::active_transfers().copy(on(first), block, &source, 1);
  detail::active_transfers().copy(on(first), &seen, block, 1);
  event const fence = recorded_on(first.get());
  source = 'b';
  driver.synchronize(on(second));
  EXPECT_FALSE(driver.has_passed(0, fence.get()));
  EXPECT_EQ(seen, ' ');
  EXPECT_TRUE(simulated::finish_now(on(first)));
  EXPECT_TRUE(driver.has_passed(0, fence.get()));
  EXPECT_EQ(seen, 'b');
}

TEST_F(simulated_device, fails_the_planned_call_and_no_other) {
  simulated::live_objects const before = simulated::count_live_objects();
  std::size_t const calls = simulated::call_count("create_event");
  simulated::plan_failure({.nth = 2, .call = "create_event"});
  event const kept = make_event();
  EXPECT_THROW(std::ignore = make_event(), cuda_error);
  EXPECT_NO_THROW(std::ignore = make_event());
  EXPECT_EQ(simulated::end_failure(), "create_event");
  EXPECT_EQ(simulated::call_count("create_event"), calls + 3);
  EXPECT_EQ(simulated::count_live_objects().events, before.events + 1);

  simulated::plan_failure({.as_full = true});
  driver.synchronize(on(first));
  EXPECT_EQ(driver.create_page(0, 2_MiB), std::nullopt);
}

TEST_F(simulated_device, a_whole_device_costs_no_host_memory) {
  std::size_t const bytes = driver.free_memory(0);
  auto const everything = make_block(bytes);
  write(first.get(), everything.get(), bytes, 1);
  check(first.get(), everything.get(), bytes, 1);
  EXPECT_EQ(driver.allocate(0, 1), nullptr);
}

TEST_F(simulated_device, refuses_the_child_of_a_fork) {
  pid_t const child = fork();
  if (child == 0) {
    try {
      driver.free(0, block);
    } catch (cuda_error const& error) {
      _exit(error.code());
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 3);
}

TEST(device_selection, says_what_is_wrong_with_a_description) {
  auto const refusal = [](char const* words) {
    return testing::ThrowsMessage<std::invalid_argument>(HasSubstr(words));
  };
  EXPECT_THAT([] { select_device("simulate"); }, refusal("no such device"));
  EXPECT_THAT([] { select_device("simulated(count=2"); }, refusal(R"x(ends before "," or ")")x"));
  EXPECT_THAT([] { select_device("simulated(count=0)"); }, refusal("count must be"));
  EXPECT_THAT([] { select_device("simulated(memory=lots)"); }, refusal("takes a size"));
  EXPECT_THAT([] { select_device("simulated(size=1)"); }, refusal("no such option"));
}

TEST(device_selection, is_settled_by_first_use) {
  EXPECT_THROW(select_device("simulated(count=7)"), std::logic_error);
  EXPECT_NO_THROW(
      select_device(device_is_simulated() ? " Simulated( count = 2, memory = 80 GiB )" : "GPU"));
}

}  // namespace
}  // namespace millpond::test
