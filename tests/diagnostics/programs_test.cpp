#include "support/test_device.hpp"

#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

namespace millpond::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

struct outcome {
  int status = 0;
  std::string output;
};

/// `command` begins with the name of a program beside this one. Starting CUDA takes seconds, so
/// only the tests that depend on it run on the GPU.
outcome run(std::string const& prefix, std::string const& command) {
  std::string const folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are those in this file
  FILE* const pipe = popen(absl::StrCat(prefix, " '", folder, "'/", command, " 2>&1").c_str(), "r");
  outcome result;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) {
    result.output += static_cast<char>(letter);
  }
  result.status = pclose(pipe);
  return result;
}

/// "FILE:LINE" of the line in a faulty program that ends with a comment.
std::string line_marked(std::string const& file, std::string const& comment) {
  std::ifstream source{MILLPOND_FAULTY_SOURCES "/" + file};
  std::string line;
  for (int number = 1; std::getline(source, line); ++number) {
    if (line.ends_with("// " + comment)) return absl::StrCat(file, ":", number);
  }
  throw std::invalid_argument{"no line is marked " + comment};
}

std::string program_line(std::string const& comment) {
  return line_marked("faulty_program.cpp", comment) + "\n";
}

TEST(exit_report, shows_the_lines_of_an_optimised_program) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const [status, output] = run("MILLPOND_ADAPTORS='tracking(stacks)'", "faulty_program leak");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output,
              ContainsRegex(absl::StrCat(
                  "leaked 3.00 MiB \\(3145828 bytes\\) in 4 blocks\n\n",
                  "  3.00 MiB \\(3145728 bytes\\) in 3 blocks, on the legacy stream, in \"load\"\n",
                  "    #0 [^\n]*inlined_step[^\n]* at [^\n]*", program_line("in inlined_step"),
                  "    #1 [^\n]*load_batches\\(\\) at [^\n]*", program_line("in load_batches"),
                  "    #2 main at [^\n]*", program_line("in main"),
                  "\n  100 B in 1 block, on no stream\n    #0 main at [^\n]*\n$")));
}

TEST(exit_report, names_functions_without_debug_information) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  EXPECT_THAT(
      run("MILLPOND_RESOURCE='tracking(stacks) | pool'", "faulty_program_without_lines leak")
          .output,
      AllOf(ContainsRegex("#0 [^\n]*load_batches\\(\\) \\(faulty_program_without_lines\\+0x"),
            HasSubstr("#1 main"), HasSubstr("Compile with -g")));
}

TEST(exit_report, passes_over_statics_exemptions_and_what_layers_hold) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const [status, output] =
      run("MILLPOND_RESOURCE='tracking | guard | tracking | pool | tracking | cuda'",
          "faulty_program nothing_wrong");
  EXPECT_EQ(status, 0);
  EXPECT_EQ(output, "");
}

TEST(exit_report, sets_the_exit_status_of_a_program_that_leaked_and_did_not_fail) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  std::string const strict = "MILLPOND_ADAPTORS='tracking(exit_status=23)'";
  auto const [status, output] = run(strict, "faulty_program leak_and_return 0");
  EXPECT_EQ(WEXITSTATUS(status), 23);
  EXPECT_THAT(output, AllOf(HasSubstr("leaked 3.00 MiB"), HasSubstr("still buffered at exit")));
  EXPECT_EQ(WEXITSTATUS(run(strict, "faulty_program leak_and_return 5").status), 5);
  EXPECT_EQ(run(strict, "faulty_program nothing_wrong").status, 0);
}

TEST(exit_report, has_a_leaked_pinned_vector) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  for (char const* const setting :
       {"MILLPOND_ADAPTORS='statistics | tracking'", "MILLPOND_RESOURCE='tracking | pool'"}) {
    EXPECT_THAT(run(setting, "faulty_program leak_pinned").output,
                ContainsRegex("\"tracking \\| pool \\| pinned\"[^\n]* leaked 300 B"));
  }
}

TEST(exit_report, names_a_variable_that_had_no_effect_on_a_program_that_took_memory) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  std::string const both = "MILLPOND_RESOURCE=cuda MILLPOND_ADAPTORS=statistics";
  auto const resource = HasSubstr("MILLPOND_RESOURCE had no effect");
  auto const adaptors = HasSubstr("MILLPOND_ADAPTORS had no effect");
  EXPECT_THAT(run(both, "faulty_program own_stack").output, AllOf(resource, adaptors));
  EXPECT_THAT(run(both, "faulty_program installs").output, AllOf(resource, Not(adaptors)));
  EXPECT_EQ(run(both, "faulty_program nothing_wrong").output, "");
  EXPECT_EQ(run(both, "faulty_program only_links").output, "");
  EXPECT_EQ(run("MILLPOND_RESOURCE=' '", "faulty_program own_stack").output, "");
}

TEST(exit_report, has_what_a_guard_finds) {
  EXPECT_THAT(run("MILLPOND_RESOURCE='guard | pinned'", "faulty_program write_after_free").output,
              AllOf(ContainsRegex("write after free: .* was written at offsets 0 to 3"),
                    HasSubstr(program_line("allocates the stale block")),
                    HasSubstr(program_line("frees the stale block"))));
}

TEST(every_test, fails_those_at_fault_and_no_others) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const [status, output] = run("", "faulty_suite --gtest_color=no --gtest_print_time=0");
  EXPECT_EQ(WEXITSTATUS(status), 1);
  std::set<std::string> failed;
  for (std::string const& line : std::vector<std::string>(absl::StrSplit(output, '\n'))) {
    if (line.starts_with("[  FAILED  ] ")) failed.insert(line.substr(line.find(']') + 2));
  }
  EXPECT_THAT(failed, ElementsAre("5 tests, listed below:", "Plain.FailsForADoubleFree",
                                  "Plain.FailsForALeak", "Plain.FailsInItsOwnStack",
                                  "Plain.FailsOverItsPeak", "fixture.FailsOnceForALeak",
                                  "fixture: SetUpTestSuite or TearDownTestSuite"))
      << output;
  EXPECT_THAT(output, AllOf(HasSubstr(line_marked("faulty_suite.cpp", "allocates") +
                                      ": Failure\nFailed\nleaked 1.00 KiB"),
                            HasSubstr("leaked 3.00 KiB (3072 bytes) in 1 block"),
                            Not(ContainsRegex("leaked 4.00 KiB.*leaked 4.00 KiB")),
                            Not(HasSubstr("testing::"))));
}

TEST(compute_sanitizer, sees_an_overrun_of_one_byte_in_the_default_pool_and_nothing_else) {
  MILLPOND_SKIP_UNLESS_GPU();
#ifdef MILLPOND_COMPUTE_SANITIZER
  // Host backtraces are slow to print, and not needed here.
  EXPECT_THAT(run("'" MILLPOND_COMPUTE_SANITIZER "' --show-backtrace no", "faulty_kernels").output,
              AllOf(HasSubstr("no fault so far in pool | cuda\n"), Not(HasSubstr("Warning")),
                    HasSubstr("Invalid __global__ write of size 1"),
                    ContainsRegex("is 1 bytes after [^\n]* of size 1,?024 bytes")));
#else
  GTEST_SKIP() << "compute-sanitizer was not found";
#endif
}

}  // namespace
}  // namespace millpond::test
