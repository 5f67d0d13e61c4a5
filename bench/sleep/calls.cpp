// What tags add to a call.

#include "pools/engine/pool_engine.hpp"
#include "sleep/tables.hpp"

#include <millpond/config/make_resource.hpp>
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
  std::size_t const replacements = scaled(2'000'000);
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

/// `other` is a tag that has a block meanwhile, and `own` that of the calls.
void add_row(char const* row, char const* other, char const* own) {
  for (bool const is_ours : {false, true}) {
    add_measurement({"calls", row, is_ours ? "millpond" : "the engine alone"},
                    [=](benchmark::State& state) {
                      any_resource const stack = is_ours ? make_resource("pool") : bare_engine();
                      stream const on{stream_flags::non_blocking};
                      scoped_tag const first{other};
                      void* const bystander = stack.allocate(on, 1_KiB);
                      scoped_tag const second{own};
                      std::vector<double> times(7);
                      for (double& each : times) each = nanoseconds_per_call(stack, on);
                      stack.deallocate(on, bystander, 1_KiB);
                      state.counters["ns"] = median(times);
                    });
  }
}

}  // namespace

void add_call_table() {
  add_row("nothing is tagged", "", "");
  add_row("untagged, beside a tag", "weights", "");
  add_row("tagged", "", "weights");
}

}  // namespace millpond::bench
