#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <cstdint>
#include <string_view>
#include <unordered_map>

namespace millpond::detail {

/// The call stacks and frames that a log has spelled out so far, by their numbers.
class csv_stacks {
 public:
  /// `frames` is a Frames field, without its escapes. Throws `bad_field`.
  void define(std::uint64_t number, std::string_view frames);
  /// A stack or a frame whose row was deleted from the log is a frame that says so.
  [[nodiscard]] call_stack find(std::uint64_t number) const;

 private:
  [[nodiscard]] stack_frame const& read_frame(std::string_view text);

  stack_frame missing_{.function = "(on a row that is not in the log)"};
  std::unordered_map<std::uint64_t, stack_frame> frames_;
  std::unordered_map<std::uint64_t, call_stack> stacks_;
};

}  // namespace millpond::detail
