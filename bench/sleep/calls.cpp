// What tags add to a call.

#include "pools/engine/pool_engine.hpp"
#include "sleep/tables.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/ordering/stream.hpp>

#include <array>
#include <vector>

namespace millpond::bench {
namespace {

/// The pool as it would be if it knew nothing of tags.
any_resource bare_engine() {
  return any_resource{detail::layer_share::make<detail::pool_engine>(
      make_resource("virtual").share(), detail::engine_options{.name = "engine"})};
}

/// Replaces one of 1,000 live blocks at a time.
double nanoseconds_per_call(resource_ref stack, stream_ref stream) {
  constexpr std::size_t live = 1000;
  constexpr std::size_t replacements = 50'000;
  auto const size_at = [](std::size_t slot) { return 256 + (slot * 7919 % 64 * 1_KiB); };
  std::array<void*, live> blocks{};
  for (std::size_t slot = 0; slot < live; ++slot)
    blocks[slot] = stack.allocate(stream, size_at(slot));
  double const time = milliseconds_of([&] {
    for (std::size_t step = 0; step < replacements; ++step) {
      std::size_t const slot = step * 377 % live;
      stack.deallocate(stream, blocks[slot], size_at(slot));
      blocks[slot] = stack.allocate(stream, size_at(slot));
    }
  });
  for (std::size_t slot = 0; slot < live; ++slot)
    stack.deallocate(stream, blocks[slot], size_at(slot));
  return time * 1e6 / static_cast<double>(2 * replacements);
}

struct call_times {
  double engine;
  double pool;
};

/// `other` is a tag that has a block meanwhile, and `own` that of the calls. The two stacks take
/// short turns, so that a change in the host's speed falls on both.
call_times measure_calls(char const* other, char const* own) {
  any_resource const engine = bare_engine();
  any_resource const pool = make_resource("pool");
  stream const on{stream_flags::non_blocking};
  scoped_tag const first{other};
  device_buffer const bystander{1_KiB, on, pool};
  scoped_tag const second{own};
  std::vector<double> of_engine;
  std::vector<double> of_pool;
  for (int turn = 0; turn < 101; ++turn) {
    of_engine.push_back(nanoseconds_per_call(engine, on));
    of_pool.push_back(nanoseconds_per_call(pool, on));
  }
  return {median(of_engine), median(of_pool)};
}

void add_row(char const* row, char const* other, char const* own) {
  joint_measurement<call_times> const times{[=] { return measure_calls(other, own); }};
  times.add({"calls", row, "the engine alone"}, "ns", &call_times::engine);
  times.add({"calls", row, "millpond"}, "ns", &call_times::pool);
}

}  // namespace

void add_call_table() {
  add_row("nothing is tagged", "", "");
  add_row("untagged, beside a tag", "weights", "");
  add_row("tagged", "", "weights");
}

}  // namespace millpond::bench
