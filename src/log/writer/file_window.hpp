#pragma once

#include "core/address.hpp"
#include "core/non_copyable.hpp"

#include <millpond/core/units.hpp>

#include <atomic>
#include <cstddef>

namespace millpond::detail {

/// A shared mapping of part of a file, which a forked child does not inherit. A store that the file
/// cannot take, as it was cut short or its disk is full, does not end the process with SIGBUS: it
/// is lost, with all later ones, and `has_failed` says so.
class file_window : non_copyable {
 public:
  static constexpr std::size_t bytes = 2_MiB;

  /// Maps the start of the file. This and `move_to` throw `std::system_error`.
  explicit file_window(int descriptor);
  ~file_window();

  /// Afterwards the window starts at most a page before `offset`.
  void move_to(std::size_t offset);
  /// Faults in a range of the window at once, which is cheaper than page by page.
  void populate(std::size_t begin, std::size_t end) const noexcept;

  [[nodiscard]] char* at(std::size_t offset) const noexcept { return start_ + (offset - offset_); }
  [[nodiscard]] std::size_t end() const noexcept { return offset_ + bytes; }
  [[nodiscard]] bool has_failed() const noexcept {
    return entry_->load(std::memory_order_relaxed) != address_of(start_);
  }

 private:
  void map(int flags);

  int descriptor_;
  char* start_ = nullptr;
  std::size_t offset_ = 0;
  std::atomic<address>* entry_ = nullptr;  // in the signal handler's table
};

}  // namespace millpond::detail
