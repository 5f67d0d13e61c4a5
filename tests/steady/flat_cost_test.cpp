// An operation must not need more calls of the driver as a program goes on.

#include "steady/steady_program.hpp"
#include "support/simulated_controls.hpp"

#include <functional>
#include <thread>

namespace millpond::test {
namespace {

class flat_cost : public testing::TestWithParam<char const*> {
 protected:
  void SetUp() override { MILLPOND_SKIP_UNLESS_SIMULATED(); }

  static double calls_for_each(std::size_t operations, std::function<void()> const& operation) {
    std::size_t const before = detail::simulated::call_count();
    for (std::size_t left = operations; left > 0; --left) operation();
    return static_cast<double>(detail::simulated::call_count() - before) /
           static_cast<double>(operations);
  }

  /// Compares the first tenth of a run with the last half, over which rare long searches even out.
  static void expect_flat(std::function<void()> const& operation) {
    std::size_t const tenth = scaled(200);
    double const early = calls_for_each(tenth, operation);
    calls_for_each(4 * tenth, operation);
    EXPECT_LE(calls_for_each(5 * tenth, operation), (1.5 * early) + 2);
  }
};

INSTANTIATE_TEST_SUITE_P(stacks, flat_cost,
                         testing::Values("pool", "pool | cuda", "binning | pool"));

TEST_P(flat_cost, with_many_live_graphs) {
  steady_program program{GetParam()};
  any_stream const stream{kinds::known};
  std::vector<graph> graphs;
  expect_flat([&] {
    begin_capture(stream);
    program.use_temporary(stream, 4_KiB);
    graphs.push_back(end_capture(stream));
    program.use_temporary(stream, 4_KiB);
  });
}

TEST_P(flat_cost, with_many_blocks_behind_a_stalled_stream) {
  for (stream_kind const& kind : {kinds::known, kinds::raw, kinds::legacy}) {
    SCOPED_TRACE(kind.name);
    steady_program program{GetParam()};
    any_stream const owner{kinds::known};
    any_stream const slow{kind};
    stall const held{slow};
    expect_flat([&] {
      steady_program::block const shared = program.allocate(owner, 16_KiB);
      write(slow, shared.memory, shared.used_bytes(), 1);
      program.record_use(shared, slow);
      program.free(owner, shared);
    });
    EXPECT_FALSE(held.was_forced());
  }
}

TEST_P(flat_cost, with_a_stream_or_thread_for_each_request) {
  for (stream_kind const& kind : {kinds::raw, kinds::known, kinds::per_thread}) {
    SCOPED_TRACE(kind.name);
    steady_program program{GetParam()};
    auto const serve = [&] {
      any_stream const stream{kind};
      for (int count = 0; count < 4; ++count) program.use_temporary(stream, 1_MiB);
      stream.synchronize();
    };
    expect_flat([&] { std::thread{serve}.join(); });
  }
}

TEST_P(flat_cost, with_ever_more_lasting_streams) {
  for (stream_kind const& kind : {kinds::raw, kinds::known}) {
    SCOPED_TRACE(kind.name);
    steady_program program{GetParam()};
    std::vector<any_stream> streams;
    expect_flat([&] {
      streams.emplace_back(kind);
      for (std::size_t const index : {streams.size() - 1, streams.size() / 2}) {
        program.use_temporary(streams[index], 128_KiB);
        streams[index].synchronize();
      }
    });
  }
}

}  // namespace
}  // namespace millpond::test
