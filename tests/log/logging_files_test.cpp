#include "log/log_files.hpp"
#include "support/test_device.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

namespace millpond::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using logging_files = log_folder;

/// Needs no device, so that a forked child can use it.
struct heap_resource {
  static void* allocate(stream_ref /*stream*/, std::size_t bytes, std::size_t /*alignment*/) {
    return std::malloc(bytes);
  }
  static void deallocate(stream_ref /*stream*/, void* block, std::size_t /*bytes*/,
                         std::size_t /*alignment*/) noexcept {
    std::free(block);
  }
  static void* allocate_sync(std::size_t bytes, std::size_t /*alignment*/) {
    return std::malloc(bytes);
  }
  static void deallocate_sync(void* block, std::size_t /*bytes*/,
                              std::size_t /*alignment*/) noexcept {
    std::free(block);
  }
} heap;

void use(resource_ref resource, std::size_t bytes) {
  resource.deallocate_sync(resource.allocate_sync(bytes), bytes);
}

std::vector<std::string> sizes_in(std::string const& file) { return column(rows_in(file), "Size"); }

TEST_F(logging_files, are_named_by_device_process_and_rank) {
  setenv("RANK", "3", 1);
  any_resource const stack =
      make_resource("logging(" + folder + "/{rank}-{pid}-{device}.csv) | cuda", device_count() - 1);
  unsetenv("RANK");
  std::string const expected =
      folder + "/3-" + std::to_string(getpid()) + "-" + std::to_string(device_count() - 1) + ".csv";
  EXPECT_EQ(find_layer<logging_adaptor>(stack)->file(), expected);
  EXPECT_TRUE(std::filesystem::exists(expected));
  EXPECT_EQ(stack.describe(), "logging(" + folder + "/{rank}-{pid}-{device}.csv) | cuda");
}

TEST_F(logging_files, refuse_a_bad_name) {
  EXPECT_THAT([] { (void)make_resource("logging({node}.csv)"); },
              ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr("not {node}")));
  EXPECT_THAT([&] { logging_adaptor(heap, folder + "/no/such.csv"); },
              ::testing::ThrowsMessage<std::system_error>(HasSubstr("/no/such.csv")));
}

TEST_F(logging_files, keep_each_earlier_log_under_a_number) {
  for (std::size_t run = 1; run <= 3; ++run) use(logging_adaptor{heap, file}, run);
  EXPECT_THAT(sizes_in(folder + "/run.1.csv"), ElementsAre("1", "1"));
  EXPECT_THAT(sizes_in(folder + "/run.2.csv"), ElementsAre("2", "2"));
  EXPECT_THAT(sizes_in(file), ElementsAre("3", "3"));
}

TEST_F(logging_files, keep_a_link_pointing_at_the_newest_log) {
  std::string const link = folder + "/link.csv";
  std::filesystem::create_symlink(file, link);
  for (std::size_t run = 1; run <= 2; ++run) use(logging_adaptor{heap, link}, run);
  EXPECT_THAT(sizes_in(folder + "/run.1.csv"), ElementsAre("1", "1"));
  EXPECT_THAT(sizes_in(file), ElementsAre("2", "2"));
}

TEST_F(logging_files, take_an_empty_file_and_refuse_one_that_is_no_log) {
  std::ofstream{file} << "";
  EXPECT_EQ(logging_adaptor(heap, file).file(), file);
  std::ofstream{file} << "results";
  EXPECT_THAT([&] { logging_adaptor(heap, file); },
              ::testing::ThrowsMessage<std::system_error>(HasSubstr("a file that is not one")));
  EXPECT_EQ(std::filesystem::file_size(file), 7);
  EXPECT_FALSE(std::filesystem::exists(folder + "/run.1.csv"));
}

TEST_F(logging_files, go_on_when_the_stack_is_swapped) {
  logging_adaptor const first{make_resource("cuda"), file};
  use(first, 1);
  logging_adaptor const second{make_resource("statistics | cuda"), file};
  use(second, 2);
  second.flush();
  EXPECT_THAT(column(rows_in(file), "Stack"), ElementsAre("cuda", "", "statistics | cuda", ""));
}

TEST_F(logging_files, are_not_shared_by_two_layers_of_one_stack) {
  logging_adaptor const inner{heap, file};
  logging_adaptor const outer{inner, file};
  use(outer, 1);
  inner.flush();
  outer.flush();
  EXPECT_NE(inner.file(), outer.file());
  EXPECT_THAT(sizes_in(inner.file()), ElementsAre("1", "1"));
  EXPECT_THAT(sizes_in(outer.file()), ElementsAre("1", "1"));
}

TEST_F(logging_files, are_not_shared_by_two_devices) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  logging_adaptor const first{make_resource("cuda", 0), file};
  logging_adaptor const second{make_resource("cuda", 1), file};
  EXPECT_EQ(second.file(), folder + "/run.pid" + std::to_string(getpid()) + ".dev1.csv");
}

TEST_F(logging_files, are_not_shared_with_a_forked_child) {
  logging_adaptor const logged{heap, file};
  use(logged, 1);
  pid_t const child = fork();
  if (child == 0) {
    [&]() noexcept { use(logged, 2); }();  // an exception must not go on to run the other tests
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  use(logged, 3);
  logged.flush();
  EXPECT_THAT(sizes_in(file), ElementsAre("1", "1", "3", "3"));
  auto const childs = rows_in(folder + "/run.pid" + std::to_string(child) + ".devhost.csv");
  ASSERT_THAT(column(childs, "Size"), ElementsAre("2", "2"));
  EXPECT_EQ(childs[0].at("Thread"), std::to_string(child));
}

TEST_F(logging_files, hold_every_row_at_exit) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const program = [&] {
    static void* block = nullptr;
    static any_resource const* stack = nullptr;
    std::atexit([] { stack->deallocate_sync(block, 2); });  // runs after the log's own handler
    stack = new any_resource{logging_adaptor{heap, file}};
    use(*stack, 1);
    block = stack->allocate_sync(2);
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "");
  EXPECT_THAT(sizes_in(file), ElementsAre("1", "1", "2", "2"));
}

TEST_F(logging_files, hold_every_row_at_a_kill_with_auto_flush) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const program = [&] {
    logging_adaptor const logged{heap, file, {.auto_flush = true}};
    use(logged, 1);
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(program(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(sizes_in(file), ElementsAre("1", "1"));
}

TEST_F(logging_files, catch_up_with_no_flush) {
  logging_adaptor const logged{heap, file};
  auto const header = std::filesystem::file_size(file);
  use(logged, 1);
  for (int wait = 0; wait < 3000 && std::filesystem::file_size(file) == header; ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  EXPECT_GT(std::filesystem::file_size(file), header);
}

TEST_F(logging_files, report_a_failed_write_once_and_let_the_program_go_on) {
  {
    logging_adaptor const logged{heap, "/dev/full"};
    use(logged, 1);
  }
  auto const reports = take_reports();
  ASSERT_EQ(reports.size(), 1);
  EXPECT_EQ(reports[0].kind, report_kind::failed_write);
  EXPECT_THAT(reports[0].message, HasSubstr("/dev/full: No space left on device"));
}

TEST(logging_streams, get_each_row_at_once_until_stopped) {
  std::ostringstream text;
  logging_adaptor const logged{heap, text};
  use(logged, 1);
  EXPECT_THAT(column(rows_in(std::istringstream{text.str()}), "Size"), ElementsAre("1", "1"));
  logged.stop();
  text.str("");
  use(logged, 2);
  logged.flush();
  EXPECT_EQ(text.str(), "");
}

TEST(logging_streams, report_a_failed_write) {
  std::ostringstream text;
  logging_adaptor const logged{heap, text};
  text.setstate(std::ios::badbit);
  use(logged, 1);
  auto const reports = take_reports();
  ASSERT_EQ(reports.size(), 1);
  EXPECT_EQ(reports[0].kind, report_kind::failed_write);
}

}  // namespace
}  // namespace millpond::test
