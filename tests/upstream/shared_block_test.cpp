#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/upstream/shared_block.hpp>

#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>
#include <system_error>
#include <vector>

namespace millpond::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array stacks{"pool | virtual", "pool | cuda", "virtual", "cuda"};
constexpr std::array sizes{std::size_t{1000}, std::size_t{3000}, 70_MiB + 1, 0_KiB};

class shared_block_test : public testing::Test {
 protected:
  shared_block_test() { socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()); }
  void TearDown() override {
    for (int const end : ends) close(end);
  }

  /// Runs the test below in a new process, with the far end as its standard input.
  [[nodiscard]] pid_t start_receiver() {
    std::array<std::string, 4> words{"receiver", "--gtest_filter=*.DISABLED_receiver",
                                     "--gtest_also_run_disabled_tests", "--gtest_brief=1"};
    std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                   words[3].data()};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    pid_t child = 0;
    EXPECT_EQ(posix_spawn(&child, "/proc/self/exe", &actions, nullptr, arguments.data(), environ),
              0);
    posix_spawn_file_actions_destroy(&actions);
    close(std::exchange(ends[1], -1));
    return child;
  }

  std::array<int, 2> ends{-1, -1};
  stream work;
};

TEST_F(shared_block_test, DISABLED_receiver) {
  std::vector<shared_block> blocks;
  for (std::size_t index = 0; index < stacks.size() * sizes.size(); ++index) {
    shared_block const& block = blocks.emplace_back(shared_block::receive(STDIN_FILENO, work));
    EXPECT_EQ(block.size(), sizes[index % sizes.size()]);
    check(work, block.data(), block.size(), index + 1);
    write(work, block.data(), block.size(), index + 101);
  }
}

TEST_F(shared_block_test, another_process_reads_and_writes_the_block) {
  pid_t const child = start_receiver();
  std::vector<std::pair<any_resource, void*>> blocks;
  for (char const* const text : stacks) {
    any_resource const stack = make_resource(text);
    for (std::size_t const bytes : sizes) {
      void* const block = blocks.emplace_back(stack, stack.allocate(work, bytes)).second;
      write(work, block, bytes, blocks.size());
      work.synchronize();
      EXPECT_NO_THROW(send_block(ends[0], block, bytes)) << text;
    }
  }
  close(std::exchange(ends[0], -1));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);

  for (std::size_t index = 0; index < blocks.size(); ++index) {
    auto const& [stack, block] = blocks[index];
    check(work, block, sizes[index % sizes.size()], index + 101);
    stack.deallocate(work, block, sizes[index % sizes.size()]);
  }
}

TEST_F(shared_block_test, other_memory_is_refused) {
  for (char const* const text : {"managed", "pinned", "async"}) {
    any_resource const stack = make_resource(text);
    void* const block = stack.allocate_sync(1_KiB);
    EXPECT_THROW(send_block(ends[0], block, 1_KiB), std::invalid_argument) << text;
    stack.deallocate_sync(block, 1_KiB);
  }
  EXPECT_THROW(send_block(ends[0], &work, 1), std::invalid_argument);
}

TEST_F(shared_block_test, a_broken_exchange_says_why) {
  auto const receive = [&] { std::ignore = shared_block::receive(ends[1], work); };
  ASSERT_EQ(::write(ends[0], "hello", 5), 5);
  close(std::exchange(ends[0], -1));
  EXPECT_THAT(receive, ThrowsMessage<std::runtime_error>(HasSubstr("something else")));
  EXPECT_THAT(receive, ThrowsMessage<std::runtime_error>(HasSubstr("closed")));
  EXPECT_THROW(send_block(ends[1], nullptr, 0), std::system_error);
}

}  // namespace
}  // namespace millpond::test
