#pragma once

#include "command/reader/call_stack_table.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// Tells a program's own frames from those of its libraries, by their names alone.
namespace millpond::detail {

/// The later, the more a frame tells a user.
enum class frame_origin : std::uint8_t {
  plumbing,  ///< Allocators, unwinders, the interpreter and the start of a thread.
  native_library,
  operation,  ///< Of PyTorch: all that names the work on autograd's thread.
  own_without_line,
  framework_python,
  installed_python,
  own_native,
  own_python,
};

[[nodiscard]] frame_origin origin_of(stack_frame const& frame);

/// Frames of a `call_stack_table`.
struct call_site {
  std::uint32_t own;                     ///< The user's innermost, or the nearest thing to it.
  std::optional<std::uint32_t> library;  ///< The innermost that it led to, short of the allocator.
};

class call_site_finder {
 public:
  explicit call_site_finder(call_stack_table const& stacks) noexcept : stacks_{stacks} {}

  /// The stack has frames.
  [[nodiscard]] call_site find(std::uint32_t stack);

 private:
  call_stack_table const& stacks_;
  std::vector<frame_origin> origins_;  // by frame
};

[[nodiscard]] bool is_python(stack_frame const& frame);

/// The same wherever the code is installed: "torch/nn/init.py" for a file of an installed package,
/// and otherwise the last part of the file's or the module's name.
[[nodiscard]] std::string short_file(stack_frame const& frame);
/// Without parameters or template arguments.
[[nodiscard]] std::string short_function(stack_frame const& frame);
/// "train.py:14 step"
[[nodiscard]] std::string describe(stack_frame const& frame);

}  // namespace millpond::detail
