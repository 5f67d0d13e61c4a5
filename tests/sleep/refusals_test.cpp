#include "driver/simulated/machine.hpp"
#include "sleep/sleep_fixture.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/upstream/shared_block.hpp>

#include <absl/cleanup/cleanup.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <optional>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;
using refusals = sleep_fixture;

TEST_F(refusals, a_request_to_a_sleeping_tag_names_it_even_if_a_free_has_left_room) {
  block const& freed = make("weights", 1_KiB);
  make("", 1_KiB);
  stack.sleep();
  free(freed);
  EXPECT_THAT([&] { make("weights", 1_KiB); }, throws_saying("tag \"weights\" of \"pool"));
  EXPECT_THAT([&] { make("", 1_KiB); }, throws_saying("untagged memory"));
  stack.wake();
}

TEST_F(refusals, a_name_that_no_tag_has_is_a_mistake) {
  make("weights", 1_KiB);
  EXPECT_THAT([&] { stack.sleep("wieghts"); }, throws_saying<std::invalid_argument>("\"weights\""));
  EXPECT_THROW(stack.wake("wieghts"), std::invalid_argument);
}

TEST_F(refusals, a_stack_that_cannot_sleep_names_the_layer_and_stays_as_it_was) {
  for (auto const& [description, culprit] : {std::pair{"cuda", "\"cuda\""},
                                             {"virtual", "\"virtual\""},
                                             {"statistics | pool | cuda", "\"pool | cuda\""},
                                             {"pool | pool", "\"pool | pool | virtual\""},
                                             {"binning | pool", "\"binning | pool"},
                                             {"scratch | pool", "\"scratch | pool"},
                                             {"arena(4MiB) | virtual", "\"arena"},
                                             {"fallback(to=async) | pool", "\"async\""}}) {
    SCOPED_TRACE(description);
    use(description);
    make("weights", 1_MiB);
    EXPECT_THAT([&] { stack.sleep({.keep = false}); }, throws_saying(culprit));
    EXPECT_EQ(stack.usage().saved, 0U);
    make("weights", 1_MiB);
  }
}

TEST_F(refusals, a_wake_that_passes_the_cap_leaves_every_tag_asleep) {
  make("weights", 20_MiB);
  make("cache", 100_MiB);
  stack.sleep("weights");
  stack.sleep("cache");
  block const& trainer = make("", 200_MiB);
  EXPECT_THAT([&] { stack.wake(); }, throws_saying<out_of_memory>("wake the tag \"cache\""));
  EXPECT_EQ(stack.usage().asleep, 120_MiB);
  EXPECT_EQ(stack.usage().reserved, 200_MiB);
  validate_pools(stack);
  free(trainer);
  stack.wake();
}

TEST_F(refusals, a_wake_on_a_full_device_can_be_tried_again) {
  make("", 100_MiB);
  stack.sleep();
  any_resource const other = make_resource("cuda");
  std::size_t const bytes = available_device_memory().free - 60_MiB;
  void* const rest = other.allocate_sync(bytes);
  EXPECT_THAT([&] { stack.wake(); }, throws_saying<out_of_memory>("stays asleep"));
  EXPECT_EQ(stack.usage().reserved, 0U);
  other.deallocate_sync(rest, bytes);
  stack.wake();
}

TEST_F(refusals, a_sleep_on_a_full_host_leaves_every_tag_awake) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  make("weights", 8_MiB);
  make("cache", 8_MiB);
  auto const set_host_size = [](std::size_t bytes) {
    simulated::session const machine;
    std::size_t const before = machine->pages.capacity(simulated::physical_memory::host);
    machine->pages.set_capacity(simulated::physical_memory::host, bytes);
    return before;
  };
  std::size_t const used = simulated::session{}->pages.used(simulated::physical_memory::host);
  std::size_t const before = set_host_size(used + 12_MiB);
  EXPECT_THAT([&] { stack.sleep(); }, throws_saying<out_of_memory>("the host has"));
  EXPECT_EQ(stack.usage().saved + stack.usage().asleep, 0U);
  check_all();
  set_host_size(before);
  stack.sleep();
  stack.wake();
}

TEST_F(refusals, a_block_that_was_sent_keeps_its_tag_awake_until_the_receiver_lets_go) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
  absl::Cleanup const hang_up = [&] { std::ranges::for_each(ends, close); };
  block const& sent = make("weights", 5_MiB);
  make("cache", 1_MiB);
  finish_all_work();

  send_block(ends[0], sent.memory, sent.bytes);
  EXPECT_THAT([&] { stack.sleep("weights"); }, throws_saying("another process has mapped"));
  std::optional received{shared_block::receive(ends[1], stream_ref::none())};
  EXPECT_THAT([&] { stack.sleep(); }, throws_saying("another process has mapped"));
  stack.sleep("cache");
  received.reset();
  stack.sleep();
  EXPECT_THAT([&] { send_block(ends[0], sent.memory, sent.bytes); },
              throws_saying<std::invalid_argument>("asleep"));
  stack.wake();
}

}  // namespace
}  // namespace millpond::test
