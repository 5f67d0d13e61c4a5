#include "log/log_files.hpp"
#include "support/test_device.hpp"

#include <millpond/adaptors/flight_recorder_adaptor.hpp>
#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/config/make_resource.hpp>

#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <random>
#include <system_error>
#include <thread>

namespace millpond::test {
namespace {

using detail::log_action;
using detail::log_row;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct flight_recorder : log_folder {
  [[nodiscard]] flight_recorder_options keeping(std::size_t calls) const {
    return {.file = file, .calls = calls, .signal = 0};
  }
  [[nodiscard]] auto files() const {
    return std::distance(std::filesystem::directory_iterator{folder}, {});
  }
};

void fail(resource_ref resource) {
  EXPECT_THROW((void)resource.allocate_sync(64_MiB), out_of_memory);
}

TEST_F(flight_recorder, keeps_the_latest_rows_of_a_whole_log_and_the_blocks_that_they_need) {
  constexpr std::size_t latest = 50;
  logging_adaptor const logged{make_resource("pool"), folder + "/whole.csv"};
  flight_recorder_adaptor const recorder{logged, keeping(latest)};
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::pair<void*, std::size_t>> live(40);
  for (std::size_t bytes = 1; bytes <= 1000; ++bytes) {
    auto& [block, size] = live[random() % live.size()];
    if (block != nullptr) recorder.deallocate_sync(block, size);
    block = recorder.allocate_sync(size = bytes);
  }
  EXPECT_FALSE(std::filesystem::exists(file));
  std::vector<log_row> const kept = read_back(recorder.save());
  std::vector<log_row> const whole = read_back(logged.file());

  std::size_t place = 0;
  for (log_row const& row : kept) {
    log_row const& same = whole.at(place += row.dropped_calls);
    EXPECT_EQ(std::tie(row.action, row.pointer, row.size),
              std::tie(same.action, same.pointer, same.size));
    EXPECT_EQ(row.call_stack.empty(), row.action == log_action::free);
    ++place;
  }
  EXPECT_EQ(place, whole.size());
  EXPECT_LE(kept.size(), latest + live.size());
  detail::log_script const script = detail::read_log(file);
  EXPECT_EQ(script.live_at_end_bytes, detail::read_log(logged.file()).live_at_end_bytes);
  EXPECT_EQ(script.oddities.unmatched_frees.count, 0);
  for (auto const& [block, size] : live) recorder.deallocate_sync(block, size);
}

TEST_F(flight_recorder, has_each_failure_in_one_bounded_log_before_it_leaves) {
  flight_recorder_adaptor const recorder{make_resource("pool(max=32MiB)"), keeping(8)};
  void* const held = recorder.allocate_sync(77);
  for (std::size_t round = 0; round < 40; ++round) {
    for (std::size_t call = 0; call < (round % 20 == 19 ? 10 : 1); ++call) use(recorder, 1);
    fail(recorder);
    std::vector<log_row> const rows = read_back(file);
    EXPECT_EQ(rows.front().size, 77);
    EXPECT_EQ(rows.back().failure.cap, 32_MiB);
    EXPECT_LE(rows.size(), 5 * 8 + 2);
    EXPECT_EQ(detail::read_log(file).live_at_end_bytes, 77);
  }
  EXPECT_EQ(files(), 1);

  recorder.deallocate_sync(held, 77);
  EXPECT_EQ(read_back(recorder.save()).back().action, log_action::free);
  EXPECT_EQ(read_back(folder + "/run.1.csv").back().action, log_action::failure);
}

TEST_F(flight_recorder, saves_on_its_signal_and_calls_the_earlier_handler) {
  static std::atomic<bool> was_called{false};
  std::signal(SIGUSR1, [](int /*signal*/) { was_called = true; });
  {
    flight_recorder_adaptor const recorder{heap, {.file = file, .signal = SIGUSR1}};
    use(recorder, 5);
    std::raise(SIGUSR1);
    for (int wait = 0; wait < 3000 && !std::filesystem::exists(file); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
  }  // its end waits for the log
  EXPECT_TRUE(was_called);
  EXPECT_EQ(read_back(file).size(), 2);
}

TEST_F(flight_recorder, saves_a_log_that_replays_while_threads_allocate) {
  flight_recorder_adaptor const recorder{heap, keeping(100)};
  std::vector<std::jthread> workers;
  while (workers.size() < 4) {
    workers.emplace_back([&](std::stop_token const& stop) {
      while (!stop.stop_requested()) use(recorder, 8);
    });
  }
  for (int round = 0; round < 20; ++round) {
    detail::log_script const script = detail::read_log(recorder.save());
    EXPECT_LE(script.live_at_end_bytes, 8 * workers.size());
    EXPECT_EQ(script.oddities.unmatched_frees.count + script.oddities.missing_frees.count, 0);
  }
}

TEST_F(flight_recorder, refuses_at_the_start_what_would_fail_at_the_end) {
  EXPECT_THAT([&] { flight_recorder_adaptor(heap, {.file = folder + "/no/such.csv"}); },
              ThrowsMessage<std::system_error>(HasSubstr("/no/such.csv")));
  std::ofstream{file} << "results";
  EXPECT_THAT([&] { flight_recorder_adaptor(heap, keeping(1)); },
              ThrowsMessage<std::system_error>(HasSubstr("a file that is not one")));
  EXPECT_THAT([] { (void)make_resource("flight_recorder(calls=0)"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("calls, not 0")));
  EXPECT_THROW(flight_recorder_adaptor(heap, {.signal = SIGKILL}), std::invalid_argument);
}

TEST_F(flight_recorder, reports_once_that_it_cannot_write) {
  any_resource const stack =
      make_resource("flight_recorder(/dev/full, signal=none) | pool(max=32MiB)");
  fail(stack);
  fail(stack);
  EXPECT_THAT(take_reports(), ElementsAre(::testing::Field(&kept_report::message,
                                                           HasSubstr("No space left on device"))));
  EXPECT_THROW(find_layer<flight_recorder_adaptor>(stack)->save(), std::system_error);
}

}  // namespace
}  // namespace millpond::test
