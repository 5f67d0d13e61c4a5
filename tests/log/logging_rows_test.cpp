#include "command/reader/read_log.hpp"
#include "log/log_files.hpp"
#include "support/test_device.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/core/label.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <absl/strings/str_format.h>
#include <gmock/gmock.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

namespace millpond::test {
namespace {

using detail::step_kind;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;

using logging_rows = log_folder;

/// Gives the address freed last to whichever thread asks next.
class recycling_layer final : public detail::layer {
 public:
  recycling_layer() : layer{any_device, memory_access::device} {}

  void* allocate(stream_ref /*stream*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    std::scoped_lock const lock{mutex_};
    if (idle_.empty()) return detail::pointer_to(next_ += 1_MiB);
    void* const block = idle_.back();
    idle_.pop_back();
    return block;
  }
  void deallocate(stream_ref /*stream*/, void* block, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) noexcept override {
    std::scoped_lock const lock{mutex_};
    idle_.push_back(block);
  }
  /// Declines odd sizes, and moves the rest.
  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    if (new_bytes % 2 != 0) return nullptr;
    void* const moved = allocate(stream, new_bytes, alignment);
    deallocate(stream, block, bytes, alignment);
    if (after_move) after_move();
    return moved;
  }
  [[nodiscard]] std::string name() const override { return "recycling"; }

  std::function<void()> after_move;

 private:
  std::mutex mutex_;
  std::vector<void*> idle_;
  detail::address next_ = 0;
};

any_resource make_recycler() { return any_resource{detail::layer_share::make<recycling_layer>()}; }

TEST_F(logging_rows, hold_rmms_columns_first_and_then_ours) {
  any_resource const pool = make_resource("pool");
  logging_adaptor const logged{pool, file};
  stream const own;
  scoped_label const phase{"train"};
  void* const block = logged.allocate(own, 1000, 1024);
  logged.deallocate(own, block, 1000, 1024);
  logged.deallocate_sync(logged.allocate_sync(5), 5);
  logged.flush();

  std::string header;
  std::getline(std::ifstream{file}, header);
  EXPECT_TRUE(header.starts_with("Thread,Time,Action,Pointer,Size,Stream,"));
  auto const rows = rows_in(file);
  ASSERT_THAT(column(rows, "Action"), ElementsAre("allocate", "free", "allocate", "free"));
  EXPECT_THAT(column(rows, "Size"), ElementsAre("1000", "1000", "5", "5"));
  EXPECT_THAT(column(rows, "Alignment"), ElementsAre("1024", "1024", "256", "256"));
  EXPECT_THAT(column(rows, "Stack"), ElementsAre(pool.describe(), "", "", ""));
  EXPECT_EQ(rows[0].at("Thread"), std::to_string(gettid()));
  EXPECT_THAT(rows[0].at("Time"), MatchesRegex("[0-2][0-9]:[0-5][0-9]:[0-5][0-9]\\.[0-9]{6}"));
  EXPECT_EQ(rows[0].at("Pointer"), absl::StrFormat("%p", block));
  EXPECT_EQ(rows[0].at("Stream"), absl::StrFormat("%p", own.get()));
  EXPECT_EQ(rows[0].at("Device"), std::to_string(current_device()));
  EXPECT_EQ(rows[0].at("Label"), "train");
  EXPECT_EQ(rows[0].at("Version"), "1");
  EXPECT_EQ(rows[2].at("StreamId"), "sync");
}

TEST_F(logging_rows, tell_apart_streams_that_share_a_handle) {
  logging_adaptor const logged{make_resource("pool"), file};
  for (int round = 0; round < 5; ++round) {
    raw_stream const raw = make_raw_stream();
    logged.deallocate(raw.get(), logged.allocate(raw.get(), 256), 256);
  }
  logged.flush();
  EXPECT_EQ(detail::read_log(file).streams.size(), 5);
}

TEST_F(logging_rows, keep_a_capturing_stream_as_one_and_its_capture_whole) {
  logging_adaptor const logged{make_resource("pool"), file};
  raw_stream const raw = make_raw_stream();
  logged.deallocate(raw.get(), logged.allocate(raw.get(), 256), 256);
  begin_capture(raw.get());
  void* const block = logged.allocate(raw.get(), 256);
  write(raw.get(), block, 256, 1);
  logged.deallocate(raw.get(), block, 256);
  launch(end_capture(raw.get()), raw.get());
  logged.flush();
  detail::log_script const script = detail::read_log(file);
  EXPECT_EQ(script.steps.size(), 4);
  EXPECT_EQ(script.streams.size(), 1);
}

TEST_F(logging_rows, carry_record_use_on_the_free) {
  logging_adaptor const logged{make_resource("pool"), file};
  stream const owner;
  stream const user;
  void* const block = logged.allocate(owner, 256);
  logged.record_use(block, user);
  logged.flush();
  logged.record_use(block, user);
  logged.record_use(block, stream_ref::legacy());
  logged.deallocate(owner, block, 256);
  logged.flush();

  EXPECT_THAT(column(rows_in(file), "Action"), ElementsAre("allocate", "free"));
  detail::log_script const script = detail::read_log(file);
  ASSERT_EQ(script.steps.size(), 4);
  EXPECT_TRUE(script.steps[1].kind == step_kind::record_use);
  EXPECT_EQ(script.streams[script.steps[1].stream].logged.handle, detail::address_of(user.get()));
  EXPECT_EQ(script.streams[script.steps[2].stream].kind, detail::stream_kind::legacy);
}

TEST_F(logging_rows, bring_any_label_back_and_never_start_a_formula) {
  std::vector<std::string> const labels{"=1+1",  "+a",        "-a",           "@a",
                                        "'a",    "a,\"b\";c", "two\nlines\r", " pad ",
                                        "\ttab", "a\\x41",    "größe"};
  logging_adaptor const logged{make_recycler(), file};
  for (std::string const& text : labels) {
    scoped_label const phase{text};
    logged.deallocate_sync(logged.allocate_sync(1), 1);
  }
  logged.flush();

  std::vector<std::string> const read = detail::read_log(file).labels;
  EXPECT_EQ(std::vector(read.begin() + 1, read.end()), labels);
  std::size_t lines = 0;
  std::ifstream text{file};
  for (std::string line; std::getline(text, line); ++lines) {
    EXPECT_THAT(line, ::testing::Not(::testing::ContainsRegex(",\"?[-=+@\t]")));
  }
  EXPECT_EQ(lines, 1 + 2 * labels.size());
}

TEST_F(logging_rows, spell_out_each_call_stack_once) {
  logging_adaptor const logged{make_recycler(), file, {.stacks = true}};
  for (std::atomic<int> round = 0; round < 3; ++round) use(logged, 1);  // it is not unrolled
  use(logged, 2);
  logged.flush();
  auto const rows = read_back(file);
  ASSERT_EQ(rows.size(), 8);
  EXPECT_EQ(rows[0].call_stack, rows[4].call_stack);
  EXPECT_NE(rows[0].call_stack, rows[6].call_stack);
  EXPECT_TRUE(rows[1].call_stack.empty());
  EXPECT_THAT(rows[4].call_stack.describe(),
              ::testing::HasSubstr("spell_out_each_call_stack_once"));

  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  std::vector<std::string> const between = absl::StrSplit(text.str(), "::TestBody");
  EXPECT_EQ(between.size(), 3);
}

TEST_F(logging_rows, reach_the_file_before_a_failure_leaves) {
  logging_adaptor const logged{make_resource("pool(max=64MiB)"), file};
  void* const block = logged.allocate_sync(1_MiB);
  EXPECT_THROW((void)logged.allocate_sync(64_MiB), out_of_memory);

  auto const rows = rows_in(file);
  ASSERT_THAT(column(rows, "Action"), ElementsAre("allocate", "allocate failure"));
  EXPECT_EQ(rows[1].at("Cap"), std::to_string(64_MiB));
  EXPECT_EQ(rows[1].at("Reserved"), std::to_string(logged.usage().reserved));
  EXPECT_EQ(rows[1].at("DeviceTotal"), std::to_string(available_device_memory().total));
  EXPECT_GT(std::stoull(rows[1].at("DeviceFree")), 64_MiB);
  logged.deallocate_sync(block, 1_MiB);
}

TEST_F(logging_rows, free_a_grown_block_before_its_address_is_used_again) {
  any_resource const recycler = make_recycler();
  logging_adaptor const logged{recycler, file};
  stream_ref const legacy = stream_ref::legacy();
  void* const block = logged.allocate(legacy, 10);
  EXPECT_EQ(logged.share()->grow(legacy, block, 10, 11, 256), nullptr);
  void* const grown = logged.share()->grow(legacy, block, 10, 20, 256);
  static_cast<recycling_layer&>(*recycler.share()).after_move = [&] {
    std::thread{[&] { EXPECT_EQ(logged.allocate(legacy, 7), grown); }}.join();
  };
  (void)logged.share()->grow(legacy, grown, 20, 30, 256);
  logged.flush();

  auto const rows = rows_in(file);
  EXPECT_THAT(column(rows, "Action"),
              ElementsAre("allocate", "free", "allocate", "free", "allocate", "allocate"));
  EXPECT_THAT(column(rows, "Size"), ElementsAre("10", "10", "20", "20", "7", "30"));
}

TEST_F(logging_rows, of_many_threads_are_all_there_in_an_order_that_replays) {
  constexpr std::size_t threads = 8;
  constexpr std::size_t rounds = 20'000;
  {
    logging_adaptor const logged{make_recycler(), file};
    std::atomic<void*> handed_on{logged.allocate_sync(64)};
    std::vector<std::jthread> workers;
    while (workers.size() < threads) {
      workers.emplace_back([&] {
        for (std::size_t round = 0; round < rounds; ++round)
          logged.deallocate_sync(handed_on.exchange(logged.allocate_sync(64)), 64);
      });
    }
  }
  detail::log_script const script = detail::read_log(file);
  EXPECT_EQ(script.rows, 2 * threads * rounds + 1);
  EXPECT_EQ(script.threads.size(), threads + 1);
  EXPECT_EQ(script.live_at_end_bytes, 64);
  EXPECT_EQ(script.oddities.unmatched_frees.count, 0);
  EXPECT_EQ(script.oddities.missing_frees.count, 0);
  EXPECT_EQ(script.oddities.backward_times.count, 0);
}

}  // namespace
}  // namespace millpond::test
