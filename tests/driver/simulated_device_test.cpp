#include "driver/driver_fixture.hpp"
#include "driver/transfers.hpp"
#include "support/own_streams.hpp"
#include "support/simulated_controls.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <map>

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
  detail::active<detail::transfers>().copy(on(first), block, &source, 1);
  detail::active<detail::transfers>().copy(on(first), &seen, block, 1);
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

TEST_F(simulated_device, a_call_on_a_stream_outside_the_scope_is_a_fault) {
  raw_stream const own = make_stream();
  raw_stream const other = make_stream();
  event const fence = make_event();
  auto const memory = make_block(1_KiB);
  using handle = cudaStream_t;
  std::map<std::string, std::function<void(handle)>> const calls{
      {"record", [&](handle any) { driver.record(fence.get(), on(any)); }},
      {"wait_on_stream", [&](handle any) { driver.wait_on_stream(on(any), fence.get()); }},
      {"capture_of", [&](handle any) { std::ignore = status_of(any); }},
      {"is_idle", [&](handle any) { std::ignore = driver.is_idle(on(any)); }},
      {"synchronize", [&](handle any) { driver.synchronize(on(any)); }},
      {"is_blocking", [&](handle any) { std::ignore = driver.is_blocking(any); }},
      {"device_of", [&](handle any) { std::ignore = driver.device_of(any); }},
      {"id_unless_capturing", [&](handle any) { std::ignore = driver.id_unless_capturing(any); }},
      {"fill", [&](handle any) {
         detail::active<detail::transfers>().fill(on(any), memory.get(), std::byte{1}, 1);
       }}};
  for (auto const& [name, call] : calls) {
    for (auto* const touched : {own.get(), other.get()}) {
      {
        simulated::stream_scope const scope{{own.get()}};
        call(touched);
      }
      if (touched == other.get()) expect_fault(name.c_str());
      EXPECT_THAT(take_faults(), IsEmpty());
    }
  }
}

TEST_F(simulated_device, a_scope_allows_the_last_fence_of_a_stream_and_binds_only_its_thread) {
  raw_stream ending = make_stream();
  simulated::stream_scope const scope{{}};
  std::thread{[&] { EXPECT_TRUE(driver.is_idle(on(stream_ref::legacy()))); }}.join();
  EXPECT_TRUE(driver.has_passed(0, recorded_on(ending.get()).get()));
  ending.reset();
}

/// Queries the legacy stream in every call, whichever stream that is made on.
class meddling_layer final : public detail::layer {
 public:
  meddling_layer() : layer{0, memory_access::device} {}
  ~meddling_layer() override { meddle(); }

  void* allocate(stream_ref /*stream*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    meddle();
    return this;
  }
  void deallocate(stream_ref /*stream*/, void* /*block*/, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) noexcept override {
    meddle();
  }
  void record_use(void* /*block*/, stream_ref /*stream*/) override { meddle(); }
  void trim() override { meddle(); }
  [[nodiscard]] std::string name() const override { return "meddling"; }

 private:
  static void meddle() noexcept {
    std::ignore = detail::active_driver().may_be_capturing(stream_ref::legacy());
  }
};

TEST_F(simulated_device, a_confined_stack_may_touch_only_the_streams_that_it_was_given) {
  raw_stream const own = make_stream();
  {
    any_resource const stack{confine_to_own_streams(detail::layer_share::make<meddling_layer>())};
    EXPECT_EQ(stack.describe(), "meddling");
    void* const memory = stack.allocate(own.get(), 1);
    expect_fault("may_be_capturing");
    stack.record_use(memory, stream_ref::legacy());
    stack.deallocate(own.get(), memory, 1);
    EXPECT_THAT(take_faults(), IsEmpty());
    stack.deallocate(own.get(), stack.allocate(stream_ref::legacy(), 1), 1);
    expect_fault("may_be_capturing");
    stack.trim();
    expect_fault("may_be_capturing");
  }
  expect_fault("may_be_capturing");
}

}  // namespace
}  // namespace millpond::test
