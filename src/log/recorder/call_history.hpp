#pragma once

#include "log/writer/call.hpp"
#include "log/writer/growing_blocks.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

namespace millpond::detail {

/// A call, and how many rows a whole log would have before it.
struct numbered_call {
  logged_call call;
  std::uint64_t row;
};

/// Calls copied out of a `call_history`.
struct history_excerpt {
  std::vector<numbered_call> older;  ///< In no order.
  std::vector<numbered_call> latest;
  std::deque<failure_details> failures;  ///< One for each failure in `latest`.
};

/// The latest calls, and the allocations before them that were still live when they begin. One
/// thread at a time.
class call_history {
 public:
  explicit call_history(std::size_t capacity);

  void add(logged_call const& call, failure_details const* failure);

  /// Of all the calls so far.
  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  /// Whether every call after the first `seen` is among the latest.
  [[nodiscard]] bool holds_all_after(std::uint64_t seen) const noexcept {
    return count_ - seen <= latest_.size();
  }
  /// Those calls, which it must hold, and no older ones.
  [[nodiscard]] history_excerpt after(std::uint64_t seen) const;
  [[nodiscard]] history_excerpt whole() const;

 private:
  void push(logged_call const& call);
  void retire(logged_call const& oldest);

  std::size_t capacity_;
  std::vector<logged_call> latest_;  // a ring, once it is full
  std::size_t oldest_ = 0;
  std::uint64_t count_ = 0;
  std::uint64_t retired_rows_ = 0;  // of the calls that have left the ring
  std::uint64_t rows_ = 0;
  std::deque<failure_details> failures_;
  absl::flat_hash_map<address, numbered_call> older_;
  growing_blocks growing_;
};

}  // namespace millpond::detail
