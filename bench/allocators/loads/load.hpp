#pragma once

#include "allocators/streams.hpp"
#include "allocators/tested_allocator.hpp"

#include <millpond/core/units.hpp>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace millpond::bench {

using clock = std::chrono::steady_clock;

struct batch {
  std::size_t calls = 0;  ///< Allocations and frees. None if the worker must wait for another.
  clock::duration untimed{};
};

/// One thread's part in a load. It owns its streams, and so must outlive the allocator.
class worker {
 public:
  virtual ~worker() = default;

  /// Allocates what is live when the timing starts.
  virtual void prepare(tested_allocator& /*tested*/) {}
  /// Makes the next calls: enough of them to hide the cost of reading a clock.
  virtual batch play(tested_allocator& tested) = 0;
  /// Frees what is live, after an exception too. No other worker is running.
  virtual void release(tested_allocator& /*tested*/) {}
};

using crew = std::vector<std::unique_ptr<worker>>;

struct load {
  std::string name;
  std::function<crew(stream_kind)> make_workers;
  std::size_t warm_up_calls = 2048;  ///< Of each worker.
  bool grows_for_long = false;       ///< So a pool that starts empty needs a longer warm-up.
  bool allows_default_stream = false;
  bool destroys_streams = false;
};

/// Allocates 4 KiB and frees it.
[[nodiscard]] load pair_load();
/// Allocates 16 blocks and frees them, the last first.
[[nodiscard]] load temporaries_load();

/// Each step frees a random live block and allocates a new one, of a log-uniform size.
struct churn {
  std::size_t live;  ///< Blocks, in each thread.
  std::size_t largest = 1_MiB;
  std::size_t threads = 1;
  std::size_t streams = 1;  ///< In each thread. A block is freed on the one after its own.
  bool threads_share_streams = false;
  /// After so many it repeats. That is too long for a cache of sizes to learn.
  std::size_t calls = std::size_t{1} << 17U;
};
[[nodiscard]] load churn_load(std::string name, churn const& shape);

/// Churn with 200 blocks live in each thread, which has a stream of its own.
[[nodiscard]] load threads_load(std::size_t threads);
/// Four threads allocate, and each hands its blocks to another that frees them on its own stream.
[[nodiscard]] load handover_load();
/// Each task makes a stream, allocates 16 blocks, frees them and destroys the stream.
[[nodiscard]] load task_load(bool time_the_streams);

/// Each batch is a whole log, in one thread, and ends by freeing what the log left live.
struct log_load : load {
  std::function<std::size_t()> peak_live_bytes;
  std::string group;  ///< Its subfolder, if it is in one.

  /// Each group has tables, and so means, of its own.
  [[nodiscard]] std::string table(std::string const& title) const {
    return group.empty() ? title : title + ", " + group;
  }
};
/// The logs in the folder `MILLPOND_BENCH_LOGS`, or the bundled ones. Each is read on first use.
[[nodiscard]] std::vector<log_load> log_loads();
/// Generated programs, in the form of logs.
[[nodiscard]] std::vector<log_load> long_runs();

}  // namespace millpond::bench
