#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/label.hpp>
#include <millpond/core/stream_ref.hpp>
#include <millpond/diagnostics/call_stack.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace millpond {

/// A block that has not been freed.
struct tracked_allocation {
  void* block = nullptr;          ///< As `allocate` returned it.
  std::size_t bytes = 0;          ///< As requested.
  cudaStream_t stream = nullptr;  ///< Null from `allocate_sync`. It may have been destroyed since.
  millpond::label label;          ///< The allocating thread's at the time.
  call_stack stack;               ///< Empty unless stacks are kept.
  bool exempt = false;            ///< Made in a `scoped_leak_exemption`.
};

/// The blocks that came from one place.
struct leak_site {
  std::size_t bytes = 0;  ///< As requested, in all.
  std::size_t count = 0;  ///< Of blocks.
  call_stack stack;       ///< Empty unless stacks are kept.
  /// The distinct ones, most bytes first.
  std::vector<cudaStream_t> streams;
  std::vector<label> labels;
};

/// Blocks grouped by call stack or, where they have none, by label.
class leak_report {
 public:
  leak_report() = default;
  /// Leaves out those that are exempt.
  explicit leak_report(std::vector<tracked_allocation> const& allocations);

  /// Most bytes first.
  [[nodiscard]] std::vector<leak_site> const& sites() const noexcept { return sites_; }
  /// Over all sites.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] bool empty() const noexcept { return sites_.empty(); }

  /// The totals, then the largest sites with their stacks.
  [[nodiscard]] std::string describe(std::size_t max_sites = 20) const;

 private:
  std::vector<leak_site> sites_;
  std::size_t bytes_ = 0;
  std::size_t count_ = 0;
};

/// What the calling thread allocates in this scope is meant to stay, as a cache is: no report or
/// check calls it a leak.
class scoped_leak_exemption {
 public:
  scoped_leak_exemption() noexcept;
  scoped_leak_exemption(scoped_leak_exemption const&) = delete;
  scoped_leak_exemption& operator=(scoped_leak_exemption const&) = delete;
  ~scoped_leak_exemption();

 private:
  bool was_exempt_;
};

}  // namespace millpond

#endif
