// One thread captures in a tight loop, beside threads that allocate, run short and trim.

#include "support/own_streams.hpp"
#include "support/setting.hpp"
#include "support/stream_kinds.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <random>
#include <vector>

namespace millpond::test {
namespace {

using seconds = std::chrono::duration<double>;

/// Large blocks have one size, so that whether one fits does not depend on where the others lie.
constexpr std::size_t block_bytes = 32_MiB;
/// The graph in hand has one, and the library may hear late of the release of earlier graphs.
constexpr std::size_t blocks_of_graphs = 3;
constexpr std::size_t light_workers = 2;

struct capped_stack {
  char const* text;
  std::size_t fitting;  ///< How many blocks must fit at once, of the 16 that the cap is worth.
  bool takes_small_blocks = false;

  friend std::ostream& operator<<(std::ostream& out, capped_stack const& shown) {
    return out << shown.text;
  }
};

constexpr std::array stacks{
    capped_stack{"pool(max=512MiB)", 15, true},
    capped_stack{"pool(max=512MiB) | cuda", 10},
    capped_stack{"arena(512MiB)", 16},
    capped_stack{"binning(max=64KiB) | pool(max=512MiB)", 14, true},
    capped_stack{"fixed_size(32MiB, blocks_per_chunk=1) | limiting(512MiB)", 16},
    capped_stack{"scratch(chunk=1MiB) | pool(max=512MiB)", 12}};

constexpr std::array capturing_kinds{kinds::known, kinds::known_blocking, kinds::raw,
                                     kinds::raw_blocking, kinds::per_thread};

struct capture_style {
  stream_kind kind;
  capture_mode mode;
  bool allocates;
};

std::vector<capture_style> capture_styles() {
  std::vector<capture_style> styles;
  for (stream_kind const& kind : capturing_kinds) {
    for (capture_mode const mode : {capture_mode::this_thread, capture_mode::global}) {
      for (bool const allocates : {false, true}) styles.push_back({kind, mode, allocates});
    }
  }
  return styles;
}

/// Allocates on one of its own streams and frees on another.
class worker {
 public:
  worker(resource_ref stack, bool legacy_takes_work, std::uint64_t seed)
      : stack_{stack}, legacy_takes_work_{legacy_takes_work}, random_{seed} {
    // While a thread has blocking streams, the others put no events on the legacy stream.
    bool const has_blocking_streams = one_in(3);
    for (stream_kind const& kind : kinds::all) {
      if (has_blocking_streams || !kind.blocking || !kind.can_capture())
        streams_.emplace_back(kind);
    }
  }

  void pass_blocks(std::size_t count, std::size_t bytes) {
    stream_ref const from = any_own_stream();
    // What is allocated on a stream that takes no work cannot be ordered before another's.
    stream_ref const to = takes_work(from) ? any_own_stream() : from;
    auto const value = static_cast<std::uint8_t>(random_());
    std::vector<void*> blocks;
    while (blocks.size() < count) blocks.push_back(stack_.allocate(from, bytes));
    if (takes_work(from)) {
      for (void* const each : blocks) write(from, each, 1_KiB, value);
      takes_work(to) ? order_after(to, from) : from.synchronize();
    }
    for (void* const each : blocks) {
      if (takes_work(to)) check(to, each, 1_KiB, value);
      stack_.deallocate(to, each, bytes);
    }
    calls_ += 2 * count;
  }

  /// Enough frees on one stream that it stops fencing each.
  void earn_allowance() {
    stream_ref const stream = any_own_stream();
    for (int count = 0; count < 80; ++count, calls_ += 2) {
      stack_.deallocate(stream, stack_.allocate(stream, block_bytes), block_bytes);
    }
  }

  void trim() {
    stack_.trim();
    ++calls_;
  }

  [[nodiscard]] bool one_in(std::size_t bound) { return random_() % bound == 0; }
  [[nodiscard]] std::size_t calls() const { return calls_; }

 private:
  [[nodiscard]] stream_ref any_own_stream() { return streams_[random_() % streams_.size()]; }
  [[nodiscard]] bool takes_work(stream_ref stream) const {
    return legacy_takes_work_ || !stream.is_legacy();
  }

  resource_ref stack_;
  bool legacy_takes_work_;
  std::mt19937_64 random_;
  std::vector<any_stream> streams_;
  std::size_t calls_ = 0;
};

class capture_race : public testing::TestWithParam<capped_stack> {
 protected:
  /// A refusal or a broken capture is an exception.
  void race(capture_style const& style, seconds length) {
    any_resource const stack = confine_to_own_streams(make_resource(GetParam().text));
    any_stream const stream{style.kind};
    auto const step = [&] {
      void* const temporary = stack.allocate(stream, block_bytes);
      write(stream, temporary, 1_KiB, 1);
      check(stream, temporary, 1_KiB, 1);
      stack.deallocate(stream, temporary, block_bytes);
    };
    for (int count = 0; count < 100; ++count) step();
    stream.synchronize();

    is_over_ = false;
    started_ = 0;
    std::vector<std::future<std::size_t>> workers;
    absl::Cleanup stop_on_error = [&] {
      is_over_ = true;
      detail::attempt([&] { discard_capture(stream); });
    };
    for (std::size_t index = 0; index <= light_workers; ++index) {
      workers.push_back(std::async(std::launch::async, [&, index, seed = ++last_seed_] {
        ++started_;
        return work(worker{stack, !style.kind.blocking, seed}, index);
      }));
    }

    auto const end = std::chrono::steady_clock::now() + length;
    for (; started_ < workers.size() || std::chrono::steady_clock::now() < end; ++captures_) {
      begin_capture(stream, style.mode);
      if (!style.allocates) {
        write(stream, unpooled_.data(), unpooled_.size(), 1);
        discard_capture(stream);
        continue;
      }
      step();
      graph made = end_capture(stream);
      launch(made, stream);
      stream.synchronize();
      made.reset();
      wait_for_released_graphs();
    }
    std::move(stop_on_error).Cancel();
    is_over_ = true;
    for (std::future<std::size_t>& each : workers) calls_ += each.get();
  }

  std::size_t captures_ = 0;
  std::size_t calls_ = 0;

 private:
  /// The last worker takes all that fits beside the others, and the first also trims.
  [[nodiscard]] std::size_t work(worker self, std::size_t index) const {
    std::size_t const count =
        index == light_workers ? GetParam().fitting - light_workers - blocks_of_graphs : 1;
    do {
      self.pass_blocks(count, block_bytes);
      if (GetParam().takes_small_blocks) self.pass_blocks(4, 4_KiB);
      if (self.one_in(8)) self.earn_allowance();
      if (index == 0 && self.one_in(16)) self.trim();
    } while (!is_over_);
    return self.calls();
  }

  device_buffer unpooled_{1_KiB, stream_ref::legacy(), make_resource("cuda")};
  std::atomic<bool> is_over_{false};
  std::atomic<std::size_t> started_{0};
  std::uint64_t last_seed_ = 0;
};

TEST_P(capture_race, breaks_no_capture_and_refuses_nothing_that_fits) {
  std::vector<capture_style> const styles = capture_styles();
  seconds const total{static_cast<double>(setting("MILLPOND_RACE_SECONDS", 3))};
  for (capture_style const& style : styles) {
    SCOPED_TRACE(absl::StrCat(std::string{style.kind.name},
                              style.mode == capture_mode::global ? ", global" : ", thread-local",
                              style.allocates ? ", allocating" : ""));
    EXPECT_NO_THROW(race(style, total / static_cast<double>(stacks.size() * styles.size())));
    EXPECT_EQ(take_faults(), std::vector<std::string>{});
  }
  std::cout << GetParam() << ": " << captures_ << " captures beside " << calls_ << " calls\n";
}

INSTANTIATE_TEST_SUITE_P(stacks, capture_race, testing::ValuesIn(stacks));

}  // namespace
}  // namespace millpond::test
