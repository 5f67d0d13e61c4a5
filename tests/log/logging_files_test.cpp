#include "command/reader/read_log.hpp"
#include "log/log_files.hpp"
#include "support/test_device.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>

namespace millpond::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using logging_files = log_folder;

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

TEST_F(logging_files, hold_every_row_at_a_kill_and_are_still_csv) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  constexpr std::size_t blocks = 20'000;  // more than one mapping holds
  auto const program = [&] {
    logging_adaptor const logged{heap, file};
    for (std::size_t bytes = 1; bytes <= blocks; ++bytes) {
      use(logged, bytes);
      if (bytes == 7) logged.flush();
    }
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(program(), ::testing::KilledBySignal(SIGKILL), "");
  auto const rows = rows_in(file);
  ASSERT_EQ(rows.size(), 2 * blocks);
  EXPECT_EQ(rows.back().at("Size"), std::to_string(blocks));
  detail::log_script const script = detail::read_log(file);
  EXPECT_EQ(script.rows, 2 * blocks);
  EXPECT_EQ(script.oddities.cut_rows.count, 0);
}

TEST_F(logging_files, end_with_their_last_row_after_a_flush_or_with_auto_flush) {
  for (bool const auto_flush : {false, true}) {
    logging_adaptor const logged{heap, file, {.auto_flush = auto_flush}};
    use(logged, 1);
    if (!auto_flush) logged.flush();
    std::ostringstream text;
    text << std::ifstream{file}.rdbuf();
    EXPECT_THAT(text.str(), ::testing::EndsWith(",1\n"));
  }
}

void expect_one_failed_write(std::string const& cause) {
  auto const reports = take_reports();
  ASSERT_EQ(reports.size(), 1);
  EXPECT_EQ(reports[0].kind, report_kind::failed_write);
  EXPECT_THAT(reports[0].message, HasSubstr(cause));
}

TEST_F(logging_files, that_are_emptied_meanwhile_do_not_end_the_program) {
  logging_adaptor const logged{heap, file};
  use(logged, 1);
  std::filesystem::resize_file(file, 0);
  use(logged, 2);
  logged.flush();
  expect_one_failed_write("cut short");
  EXPECT_EQ(std::filesystem::file_size(file), 0);
}

TEST_F(logging_files, leave_other_bus_errors_fatal) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const program = [&] {
    logging_adaptor const logged{heap, file};
    std::raise(SIGBUS);
    std::_Exit(0);
  };
  EXPECT_DEATH(program(), "");
}

TEST_F(logging_files, may_be_a_pipe_that_closes) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  logging_adaptor const logged{heap, "/dev/fd/" + std::to_string(ends[1])};
  use(logged, 12345);
  std::array<char, 4096> text{};
  EXPECT_GT(read(ends[0], text.data(), text.size() - 1), 0);
  EXPECT_THAT(text.data(), HasSubstr(",12345,"));
  for (int const end : ends) close(end);
  use(logged, 1);
  expect_one_failed_write("Broken pipe");
}

TEST_F(logging_files, report_a_failed_write_once_and_let_the_program_go_on) {
  {
    logging_adaptor const logged{heap, "/dev/full"};
    use(logged, 1);
  }
  expect_one_failed_write("/dev/full: No space left on device");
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
  expect_one_failed_write("its stream");
}

}  // namespace
}  // namespace millpond::test
