#include "failure/scenarios.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/label.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/testing/leak_check.hpp>

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <tuple>
#include <vector>

namespace millpond::test {
namespace {

/// Its memory is null if it could not be had, and then nothing is done to it.
struct block {
  void* memory = nullptr;
  std::size_t bytes = 0;
  stream_ref user;
  std::uint8_t value = 0;
};

class program {
 public:
  explicit program(setting const& given) : given_{given} {}

  block allocate(stream_ref user, std::size_t bytes, bool synchronously = false) {
    block made{nullptr, bytes, user, ++last_value_};
    given_.failure.attempt([&] {
      made.memory = given_.stack.allocate(synchronously ? stream_ref::none() : user, bytes);
    });
    launch_kernel(write, user, made);
    return made;
  }

  void free(block const& freed) const {
    if (freed.memory == nullptr) return;
    launch_kernel(check, freed.user, freed);
    given_.failure.attempt([&] { given_.stack.deallocate(freed.user, freed.memory, freed.bytes); });
  }

  void grow(block& grown, std::size_t bytes) const {
    void* moved = nullptr;
    if (grown.memory == nullptr) return;
    given_.failure.attempt([&] {
      detail::layer& stack = *given_.stack.share();
      detail::call_watcher* const watcher = detail::active_call_watcher;
      auto const [memory, old_bytes, user, value] = grown;
      moved = watcher != nullptr
                  ? watcher->grow(stack, user, memory, old_bytes, bytes, default_alignment)
                  : stack.grow(user, memory, old_bytes, bytes, default_alignment);
    });
    if (moved == nullptr) return;
    grown.memory = moved;
    launch_kernel(check, grown.user, grown);
    grown.bytes = bytes;
    launch_kernel(write, grown.user, grown);
  }

  void read_on(stream_ref reader, block const& shared) const {
    order_after(reader, shared.user);
    launch_kernel(check, reader, shared);
    if (!given_.failure.attempt([&] { given_.stack.record_use(shared.memory, reader); })) {
      order_after(shared.user, reader);
    }
  }

  void trim() const {
    given_.failure.attempt([&] { given_.stack.trim(); });
  }

  /// A failure may have ended the stream's capture.
  template <class Work>
  void queue(Work work) const {
    if (!detail::attempt(work)) {
      EXPECT_NE(given_.failure.failed_call(), "");
    }
  }

 private:
  template <class Kernel>
  void launch_kernel(Kernel kernel, stream_ref on, block const& used) const {
    if (used.memory != nullptr) queue([&] { kernel(on, used.memory, used.bytes, used.value); });
  }

  setting given_;
  std::uint8_t last_value_ = 0;
};

}  // namespace

void scenarios::streams(setting const& given) {
  program run{given};
  std::size_t const unit = given.unit;
  stream_ref const owned = given.streams.owned;
  stream_ref const raw = given.streams.raw;

  block const small = run.allocate(stream_ref::per_thread(), 300);
  block const first = run.allocate(raw, 21 * unit);
  block second = run.allocate(stream_ref::legacy(), 3 * unit, true);
  run.read_on(owned, first);
  run.read_on(stream_ref::legacy(), first);
  run.free(first);
  block grown = run.allocate(owned, 41 * unit);
  order_after(given.streams.other, second.user);
  second.user = given.streams.other;
  run.read_on(raw, second);
  run.free(second);
  run.grow(grown, 45 * unit);
  block const neighbour = run.allocate(owned, 3 * unit);
  run.free(run.allocate(raw, 23 * unit));
  run.grow(grown, 66 * unit);
  run.free(small);
  run.trim();
  run.free(grown);
  run.free(run.allocate(raw, 70 * unit));
  run.free(run.allocate(stream_ref::legacy(), 60 * unit, true));
  run.free(neighbour);
}

void scenarios::many_blocks(setting const& given) {
  program run{given};
  bool saw_bad_free = false;
  std::optional<testing::leak_check> leaks;  // which takes the reports
  std::optional<scoped_label> label;
  given.failure.attempt([&] { label.emplace("a name too long for a string's own buffer"); });
  given.failure.attempt([&] {
    leaks.emplace([&](testing::failure const& told) {
      saw_bad_free = saw_bad_free || told.message.find("ignored") != std::string::npos;
    });
  });

  std::array<block, 18> blocks;
  for (block& each : blocks) each = run.allocate(given.streams.raw, 700);
  run.grow(blocks.back(), 1500);
  for (block const& each : blocks) run.free(each);
  EXPECT_FALSE(saw_bad_free);
  for (kept_report const& report : take_reports()) EXPECT_NE(report.kind, report_kind::bad_free);

  // A double free is ignored even if its report cannot be made.
  block const& freed = blocks.front();
  if (freed.memory != nullptr) {
    given.failure.attempt([&] { given.stack.deallocate(freed.user, freed.memory, freed.bytes); });
  }
  std::ignore = take_reports();
  if (leaks) {
    EXPECT_TRUE(leaks->leaks().empty());
  }
}

void scenarios::sleeping(setting const& given) {
  program run{given};
  pool_resource const pool = find_layer<pool_resource>(given.stack).value();
  auto const allocate_under = [&](memory_tag tag, std::size_t bytes) {
    scoped_tag const scope{tag};
    return run.allocate(given.streams.raw, bytes);
  };
  // A call that fails has changed nothing.
  auto const succeeds = [&](auto call) {
    std::size_t const asleep = pool.usage().asleep;
    if (given.failure.attempt(call)) return true;
    EXPECT_EQ(pool.usage().asleep, asleep);
    return false;
  };
  block const untagged = allocate_under({}, 300);
  block const weights = allocate_under(memory_tag{"weights"}, (3 * given.unit) + 1);
  block const dropped = allocate_under(memory_tag{"weights"}, 5 * given.unit);
  block cache = allocate_under(memory_tag{"cache"}, given.unit);

  if (succeeds([&] { given.stack.sleep("cache", {.keep = false}); })) cache.value = 0;
  succeeds([&] { given.stack.sleep(); });
  if (dropped.memory != nullptr) {
    given.failure.attempt(
        [&] { given.stack.deallocate(dropped.user, dropped.memory, dropped.bytes); });
  }
  run.trim();
  if (!succeeds([&] { given.stack.wake(); })) {
    given.failure.end();
    given.stack.wake();
  }
  for (block const& each : {untagged, weights, cache}) run.free(each);
}

void scenarios::graphs(setting const& given) {
  program run{given};
  std::size_t const unit = given.unit;
  stream_ref const origin = given.streams.owned;
  stream_ref const forked = given.streams.raw;
  stream_ref const beside = given.streams.other;

  block const input = run.allocate(origin, 9 * unit);
  run.free(run.allocate(beside, 50 * unit));

  graph captured;
  begin_capture(origin);
  order_after(forked, origin);
  run.free(input);
  run.free(run.allocate(forked, 5 * unit));
  run.free(run.allocate(origin, 5 * unit));
  block output = run.allocate(forked, 3 * unit);
  run.queue([&] { order_after(origin, forked); });
  run.queue([&] { captured = end_capture(origin); });

  // Whatever the stack has wrongly taken back from the graph now goes to another stream.
  output.user = origin;
  if (captured) launch(captured, origin);
  if (output.memory != nullptr) write(origin, output.memory, output.bytes, output.value);
  run.free(output);
  run.trim();
  block const bystander = run.allocate(beside, 48 * unit);
  if (captured) launch(captured, origin);
  captured.reset();
  run.free(bystander);
  finish_all_work();
  run.trim();
}

}  // namespace millpond::test
