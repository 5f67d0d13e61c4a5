#pragma once

#include "log/row.hpp"

#include <absl/hash/hash.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace millpond::detail {

/// Rows as lines of a log. Each row is one line, whatever its label holds.
class csv_text {
 public:
  void add_header();
  void add(log_row const& row);

  [[nodiscard]] std::string_view view() const noexcept { return {buffer_.data(), size_}; }
  void clear() noexcept { size_ = 0; }

 private:
  [[nodiscard]] char* make_room(std::size_t bytes);
  /// Empty for a stack with no frames. A new one is spelled out in `frames`.
  [[nodiscard]] std::optional<std::size_t> number_of(call_stack stack, std::string& frames);
  [[nodiscard]] std::string list_frames(call_stack stack);

  std::unordered_map<call_stack, std::optional<std::size_t>> stack_numbers_;
  std::unordered_map<stack_frame, std::size_t, absl::Hash<stack_frame>> frame_numbers_;
  std::string buffer_;
  std::size_t size_ = 0;
};

}  // namespace millpond::detail
