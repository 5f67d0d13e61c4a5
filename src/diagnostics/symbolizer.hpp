#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace millpond::detail {

struct resolved_frame {
  stack_frame frame;
  bool ours;  ///< In the library, or in one of its public headers.
};

/// The call that a return address stands for, after any that were inlined there.
[[nodiscard]] std::vector<resolved_frame> resolve(void* return_address);

/// Sets up its lock for forks, which take locks in the reverse order of their setting up.
void start_symbolizer();
/// Beside the library itself, there can be one such module: the Python bindings.
void count_module_as_ours(void const* code);

[[nodiscard]] inline bool contains_any(std::string_view text,
                                       std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [text](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

[[nodiscard]] inline bool starts_with_any(std::string_view text,
                                          std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [text](std::string_view start) { return text.starts_with(start); });
}

}  // namespace millpond::detail
