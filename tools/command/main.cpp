#include "command/subcommands.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <new>
#include <string>
#include <string_view>
#include <typeinfo>

namespace millpond::command {
namespace {

class command_line {
 public:
  command_line() {
    app_.set_version_flag("--version", MILLPOND_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Example:\n  millpond run --log run.csv -- ./solver\n"
        "  millpond replay run.csv --resource pool --resource 'arena(12GiB)'\n\n"
        "Exit status: 0, or 1 if a stack ran out of memory, a peak is too high or a program leaks, "
        "or 2 for bad input.");

    add_run();

    CLI::App& replay =
        add("replay", &run_replay, "Run a log through stacks, and compare their memory and speed",
            "millpond replay run.csv.gz --resource pool --resource 'pool(max=10GiB) | cuda'");
    add_replay_options(replay, "A stack to replay on. Repeat it for more. Default: pool");
    replay
        .add_option("--repeat", given_.warm_passes,
                    "Warm passes after the cold one. Their median time is shown. Default: 1")
        ->type_name("N")
        ->check(CLI::Range(0, 1'000'000).description(""));
    replay.add_flag("--threads", given_.wants_threads,
                    "Use one thread for each thread of the log, not one for all");

    CLI::App& analyze =
        add("analyze", &run_analyze,
            "Show which lines hold the peak and the leaks, and why a log ran out of memory",
            "millpond analyze run.csv --top 20\n  millpond analyze run.*.csv --max-peak 10GiB");
    add_logs(analyze, "LOG", 1, -1);
    add_top(analyze);
    analyze.add_option("--max-peak", given_.max_peak, "Exit with 1 if a log's peak is above this")
        ->type_name("SIZE");
    analyze
        .add_option("--device-memory", given_.device.memory,
                    "The size of the program's device, if the log does not tell it")
        ->type_name("SIZE");
    add_json(analyze);

    CLI::App& diff = add("diff", &run_diff, "Show which lines grew or shrank at the peak",
                         "millpond diff before.csv after.csv");
    add_logs(diff, "BEFORE_AND_AFTER", 2, 2);
    add_top(diff);
    add_json(diff);

    add_replay_options(
        add("tune", &run_tune,
            "Find the least memory for each stack, and why a log ran out of memory",
            "millpond tune run.csv --resource 'pool(max={size})' --resource 'arena({size})'"),
        "A stack to try, with {size} for the size to search. Default: several");

    CLI::App& report =
        add("report", &run_report, "Draw a log's memory on one HTML page that works offline",
            "millpond report run.csv -o report.html --resource pool --resource async");
    add_replay_options(report, "A stack to draw. Repeat it for more. Default: pool");
    add_output(report, "The page to write. It may replace an earlier report").required();

    CLI::App& convert = add("convert", &run_convert,
                            "Write a log in any form as a millpond log, or for pprof or Perfetto",
                            "millpond convert snapshot.pickle -o run.csv");
    add_logs(convert);
    add_output(convert, "The file to write. Default: standard output");
    convert
        .add_option("--format", given_.format,
                    "Default: pprof for a .pb.gz, perfetto for a .pftrace, or else csv")
        ->type_name("csv|pprof|perfetto")
        ->check(CLI::IsMember({"csv", "pprof", "perfetto"}).description(""));

    add_json(add("resources", &run_resources,
                 "List the layers that a stack can have, with their options",
                 "millpond resources"));

    CLI::App& info = add("info", &run_info, "Show the devices and the stack in force",
                         "MILLPOND_RESOURCE='tracking | pool' millpond info");
    add_device(info);
    add_json(info);
  }

  int run(int count, char** words) {
    // The program's words are taken as they are, since the parser would split some.
    char** const end = words + count;
    bool const has_program = count > 1 && words[1] == std::string_view{"run"};
    char** const dashes = has_program ? std::find(words, end, std::string_view{"--"}) : end;
    try {
      app_.parse(static_cast<int>(dashes - words), words);
    } catch (CLI::ParseError const& error) {
      return app_.exit(error) == 0 ? success : bad_input;
    }
    given_.run.program = app_.get_subcommand("run")->remaining();
    given_.run.program.insert(given_.run.program.end(),
                              dashes + (dashes != end && given_.run.program.empty() ? 1 : 0), end);
    if (!app_.get_subcommands().empty()) return actions_.at(app_.get_subcommands().front())(given_);
    std::fputs(app_.help().c_str(), stderr);
    return bad_input;
  }

 private:
  using action = exit_status (*)(arguments const&);

  CLI::App& add(std::string const& name, action work, std::string const& summary,
                std::string const& example) {
    CLI::App* const subcommand =
        app_.add_subcommand(name, summary)->footer("Example:\n  " + example);
    actions_[subcommand] = work;
    return *subcommand;
  }

  void add_run() {
    CLI::App& run =
        add("run", &run_program, "Watch, limit or pool the memory of any CUDA program, unchanged",
            "millpond run -- ./solver input.dat\n  millpond run --leaks -- ctest\n"
            "  millpond run --log run.csv --limit 8GiB --resource pool -- python train.py");
    run.prefix_command();
    CLI::Option* const leaks =
        run.add_flag("--leaks", given_.run.finds_leaks, "Exit with 1 if any process leaks");
    run.add_option("--suppressions", given_.run.suppression_files,
                   "Patterns of leaks to accept, one on each line")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->needs(leaks);
    run.add_option("--log", given_.run.log, "Write each call to a log, one for each process")
        ->type_name("FILE");
    run.add_option("--limit", given_.limit, "Act as if each device had only this much memory")
        ->type_name("SIZE");
    run.add_option("-r,--resource", given_.run.resource, "Serve cudaMalloc from a stack")
        ->type_name("STACK");
    add_top(run, "Rows in each list. Default: 10");
  }

  /// `most` is -1 for any number.
  void add_logs(CLI::App& subcommand, std::string const& name = "LOG", int least = 1,
                int most = 1) {
    subcommand
        .add_option(name, given_.logs,
                    "A CSV log or a PyTorch snapshot, plain or gzipped; - for standard input")
        ->type_name("")
        ->expected(least, most)
        ->allow_extra_args(most < 0)
        ->required();
    subcommand
        .add_option("--log-device", given_.log_device,
                    "Whose calls to read, if the log has several devices")
        ->type_name("N");
  }
  void add_top(CLI::App& subcommand,
               char const* help = "Rows in each list. Default: 10, or 1000 with --json") {
    subcommand.add_option("--top", given_.top, help)
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
  }
  void add_device(CLI::App& subcommand) {
    subcommand
        .add_option("--device", given_.device.device,
                    "Default: MILLPOND_DEVICE, or the GPU if there is one")
        ->type_name("gpu|simulated");
  }
  CLI::Option& add_output(CLI::App& subcommand, std::string const& help) {
    CLI::Option& file =
        *subcommand.add_option("-o,--output", given_.output, help)->type_name("FILE");
    subcommand.add_flag("--overwrite", given_.may_overwrite, "Replace any file of that name");
    return file;
  }
  void add_json(CLI::App& subcommand) {
    subcommand.add_flag("--json", given_.wants_json, "Print one JSON object");
  }

  void add_replay_options(CLI::App& subcommand, std::string const& resource_help) {
    add_logs(subcommand);
    subcommand.add_option("-r,--resource", given_.resources, resource_help)
        ->type_name("STACK")
        ->allow_extra_args(false);
    add_device(subcommand);
    subcommand
        .add_option("--device-memory", given_.device.memory,
                    "Simulate a device of this size, such as 16GiB")
        ->type_name("SIZE");
    add_json(subcommand);
  }

  CLI::App app_{"Replays and explains GPU allocation logs.", "millpond"};
  arguments given_{.output = "-"};
  std::map<CLI::App const*, action> actions_;
};

}  // namespace
}  // namespace millpond::command

int main(int count, char** words) {
  // These are for the programs that it studies, so it is no surprise that it does not use them.
  std::atexit([] {
    unsetenv("MILLPOND_RESOURCE");
    unsetenv("MILLPOND_ADAPTORS");
  });
  try {
    return millpond::command::command_line{}.run(count, words);
  } catch (std::exception const& error) {
    if (typeid(error) == typeid(std::bad_alloc)) {
      std::fprintf(stderr, "millpond: the host is out of memory%s\n",
                   millpond::command::host_address_limit() ? ", under its limit of ulimit -v" : "");
      return millpond::command::bad_input;
    }
    std::fprintf(stderr, "millpond: %s\n", error.what());
    return millpond::command::bad_input;
  }
}
