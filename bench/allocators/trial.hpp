#pragma once

#include "allocators/loads/load.hpp"
#include "allocators/subject.hpp"

#include <cstddef>
#include <optional>

namespace millpond::bench {

[[nodiscard]] bool can_run(subject const& allocator, load const& work);

struct warm_time {
  double ns_per_call;  ///< As one thread sees it: the median of the samples.
  std::size_t calls;   ///< In all the samples.
};

/// A load on a new allocator. All times are in nanoseconds.
class trial {
 public:
  trial(subject const& allocator, load const& work, memory_cap cap = std::nullopt);
  trial(trial const&) = delete;
  trial& operator=(trial const&) = delete;
  ~trial();

  /// Prepares and warms up, then takes samples, with a thread for each worker.
  [[nodiscard]] warm_time time_warm_calls();

  // These are for a load of one worker.

  void prepare();
  /// The mean over the next batch, which for a log is one pass; or over batches of `calls` in all.
  double time_next(std::size_t calls = 1);
  /// Times each call by itself, so the figure includes one reading of the clock.
  [[nodiscard]] double time_slow_calls(double fraction);

  [[nodiscard]] std::size_t peak_reserved() const { return tested_->usage().peak_reserved; }

 private:
  crew workers_;
  std::unique_ptr<tested_allocator> tested_;
  std::size_t warm_up_calls_;
  bool grows_for_long_;
  bool is_prepared_ = false;
};

}  // namespace millpond::bench
