// Programs that wait for their streams at each step, and so must not make a pool grow.

#include "steady/steady_program.hpp"

#include <absl/strings/str_cat.h>

#include <barrier>
#include <cmath>
#include <functional>
#include <random>
#include <thread>

namespace millpond::test {
namespace {

using block = steady_program::block;

struct workload {
  char const* stack;
  std::size_t block_bytes;

  /// Past a stream's first frees, which are all fenced, and then long enough to break the bound.
  [[nodiscard]] std::size_t steps() const { return scaled(100 + (256_MiB / block_bytes)); }

  friend std::ostream& operator<<(std::ostream& out, workload const& shown) {
    return out << shown.stack << ", blocks of " << format_bytes(shown.block_bytes);
  }
};

using steady = testing::TestWithParam<workload>;

INSTANTIATE_TEST_SUITE_P(
    stacks, steady,
    testing::Values(workload{"pool", 64_MiB}, workload{"pool", 4_MiB},
                    workload{"pool | cuda", 64_MiB}, workload{"binning | pool", 1_MiB},
                    workload{"fixed_size(16MiB, blocks_per_chunk=2)", 16_MiB}));

enum class handover : std::uint8_t { free_then_wait, wait_then_free, record_use };

using step_phases = std::array<std::function<void()>, 4>;

/// With two threads, the second runs the odd phases. Only the last phase may change `goes_on`.
void repeat_in_turns(step_phases const& phases, bool const& goes_on, bool on_two_threads) {
  std::barrier turn{on_two_threads ? 2 : 1};
  auto const play = [&](bool runs_even, bool runs_odd) {
    while (goes_on) {
      for (std::size_t phase = 0; phase < phases.size(); ++phase) {
        if (phase % 2 == 0 ? runs_even : runs_odd) phases[phase]();
        turn.arrive_and_wait();
      }
    }
  };
  std::jthread const second = on_two_threads ? std::jthread{play, false, true} : std::jthread{};
  play(true, !on_two_threads);
}

/// A loader makes a batch while the consumer is busy, and the consumer then reads it.
void run_pipeline(workload const& load, stream_kind const& from, stream_kind const& to,
                  handover how, bool on_two_threads) {
  SCOPED_TRACE(absl::StrCat(std::string{from.name}, " to ", std::string{to.name}));
  steady_program program{load.stack};
  any_stream const loader{from};
  any_stream const consumer{to};
  block state;
  block batch;
  bool goes_on = true;
  std::size_t steps_left = load.steps();

  // The consumer's, the loader's, and so on in turn.
  step_phases const phases{[&] {
                             if (state.memory == nullptr) state = program.produce(consumer, 256);
                             steady_program::read(consumer, state);
                           },
                           [&] {
                             batch = program.produce(loader, load.block_bytes);
                             loader.synchronize();
                           },
                           [&] {
                             steady_program::read(consumer, batch);
                             if (how == handover::record_use) program.record_use(batch, consumer);
                             if (how == handover::free_then_wait) program.free(consumer, batch);
                             consumer.synchronize();
                             if (how == handover::wait_then_free) program.free(consumer, batch);
                           },
                           [&] {
                             if (how == handover::record_use) program.free(loader, batch);
                             goes_on = program.goes_on() && --steps_left > 0;
                           }};

  repeat_in_turns(phases, goes_on, on_two_threads);
  program.free(consumer, state);
}

void run_every_pair(workload const& load, handover how) {
  for (stream_kind const& from : kinds::all) {
    for (stream_kind const& to : kinds::all) run_pipeline(load, from, to, how, false);
  }
}

TEST_P(steady, pipeline_whose_consumer_frees_and_then_waits) {
  run_every_pair(GetParam(), handover::free_then_wait);
}

TEST_P(steady, pipeline_whose_consumer_waits_and_then_frees) {
  run_every_pair(GetParam(), handover::wait_then_free);
}

TEST_P(steady, pipeline_with_record_use) { run_every_pair(GetParam(), handover::record_use); }

TEST_P(steady, pipeline_on_two_threads) {
  for (stream_kind const& from : {kinds::per_thread, kinds::known, kinds::known_blocking}) {
    for (stream_kind const& to : {kinds::legacy, kinds::per_thread, kinds::raw}) {
      for (handover const how : {handover::free_then_wait, handover::record_use}) {
        run_pipeline(GetParam(), from, to, how, true);
      }
    }
  }
}

/// Each request has a stream, or a thread and its stream, that is never used again.
void serve_requests(workload const& load, std::size_t requests, std::size_t frees_each) {
  for (stream_kind const& kind : {kinds::raw, kinds::known, kinds::vouched, kinds::per_thread}) {
    SCOPED_TRACE(kind.name);
    steady_program program{load.stack};
    auto const serve = [&] {
      any_stream const stream{kind};
      for (std::size_t count = 1; count < frees_each; ++count)
        program.allocate_and_free(stream, load.block_bytes);
      program.use_temporary(stream, load.block_bytes);
      stream.synchronize();
    };
    for (std::size_t left = requests; left > 0 && program.goes_on(); --left) {
      if (kind.from == stream_kind::origin::per_thread) {
        std::thread{serve}.join();
      } else {
        serve();
      }
    }
  }
}

TEST_P(steady, stream_or_thread_for_each_short_request) {
  serve_requests(GetParam(), scaled(600), 2);
}

TEST_P(steady, stream_or_thread_for_each_long_request) {
  serve_requests(GetParam(), GetParam().steps() / 2, 100);
}

TEST_P(steady, streams_that_earn_an_allowance_and_fall_silent) {
  for (stream_kind const& kind : {kinds::raw, kinds::known}) {
    SCOPED_TRACE(kind.name);
    steady_program program{GetParam().stack};
    std::vector<any_stream> const streams = make_streams(kind, GetParam().steps() / 2);
    for (std::size_t turn = 0; turn < 2 * streams.size() && program.goes_on(); ++turn) {
      any_stream const& stream = streams[turn % streams.size()];
      for (int count = 0; count < 80; ++count)
        program.allocate_and_free(stream, GetParam().block_bytes);
      program.use_temporary(stream, GetParam().block_bytes);
      stream.synchronize();
    }
  }
}

TEST_P(steady, many_lasting_streams_in_turn) {
  for (stream_kind const& kind : {kinds::raw, kinds::known}) {
    for (std::size_t const count : {scaled(300), scaled(2'000)}) {
      SCOPED_TRACE(absl::StrCat(count, " ", std::string{kind.name}));
      steady_program program{GetParam().stack};
      std::vector<any_stream> const streams = make_streams(kind, count);
      for (std::size_t turn = 0; turn < scaled(4'000) && program.goes_on(); ++turn) {
        program.use_temporary(streams[turn % count], GetParam().block_bytes);
        streams[turn % count].synchronize();
      }
    }
  }
}

TEST_P(steady, thousands_of_producers_and_one_consumer) {
  for (auto const& [from, to] :
       {std::pair{kinds::known, kinds::legacy}, std::pair{kinds::raw, kinds::known}}) {
    SCOPED_TRACE(from.name);
    steady_program program{GetParam().stack};
    std::vector<any_stream> const producers = make_streams(from, scaled(2'000));
    any_stream const consumer{to};
    for (any_stream const& producer : producers) {
      block const batch = program.produce(producer, GetParam().block_bytes);
      order_after(consumer, producer);
      program.consume(consumer, batch);
      consumer.synchronize();
      if (!program.goes_on()) break;
    }
  }
}

TEST_P(steady, graph_for_each_step) {
  for (stream_kind const& kind : kinds::all) {
    if (!kind.can_capture()) continue;
    SCOPED_TRACE(kind.name);
    steady_program program{GetParam().stack};
    any_stream const stream{kind};
    for (std::size_t left = scaled(32); left > 0 && program.goes_on(); --left) {
      begin_capture(stream);
      std::vector<block> temporaries;
      while (temporaries.size() * GetParam().block_bytes < 16_MiB) {
        temporaries.push_back(program.produce(stream, GetParam().block_bytes));
      }
      for (block const& each : temporaries) program.consume(stream, each);
      launch(end_capture(stream), stream);
      finish_all_work();
    }
  }
}

/// Each step frees some of a fixed number of blocks and allocates others, on any of the streams.
void run_random_program(char const* stack, std::uint64_t seed) {
  SCOPED_TRACE(absl::StrCat(stack, ", with seed ", seed));
  std::mt19937_64 random{seed};
  auto const below = [&](std::size_t bound) { return random() % bound; };
  steady_program program{stack};
  std::vector<any_stream> streams;
  for (std::size_t left = 2 + below(10); left > 0; --left)
    streams.emplace_back(kinds::all[below(kinds::all.size())]);
  std::uniform_real_distribution<double> log_size{10, 28 - (4 * static_cast<double>(seed % 3))};
  std::vector<block> slots(1 + below(24));

  for (std::size_t left = scaled(300); left > 0 && program.goes_on(); --left) {
    for (block& slot : slots) {
      if (below(2) == 0) continue;
      if (slot.memory != nullptr && below(4) == 0) {
        any_stream const& reader = streams[below(streams.size())];
        steady_program::read(reader, slot);
        program.record_use(slot, reader);
      }
      program.consume(streams[below(streams.size())], slot);
      slot = program.produce(streams[below(streams.size())],
                             static_cast<std::size_t>(std::exp2(log_size(random))));
    }
    for (any_stream const& each : streams) each.synchronize();
  }
  for (block const& slot : slots) program.consume(streams.front(), slot);
}

TEST(steady_random, programs_with_blocks_from_1_KiB_to_256_MiB) {
  for (char const* const stack : {"pool", "pool | cuda", "binning | pool"}) {
    for (std::uint64_t seed = 0; seed < scaled(9); ++seed) run_random_program(stack, seed);
  }
}

}  // namespace
}  // namespace millpond::test
