#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace millpond::command {

/// The leaks that a user accepts: a pattern on each line, as in LeakSanitizer's files.
class suppressions {
 public:
  /// Throws `std::invalid_argument` for a file that cannot be read or is not of that form.
  explicit suppressions(std::vector<std::string> const& files);

  /// Whether a pattern is found in the function, the "file:line" or the module of a frame.
  [[nodiscard]] bool covers(stack_frame const& frame) const;

 private:
  void add_line(std::string_view line, std::string const& place);

  std::vector<std::string> wildcards_;  // for fnmatch
};

}  // namespace millpond::command
