#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <absl/hash/hash.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

/// A log's call stacks. Each distinct frame and each distinct stack is stored once.
class call_stack_table {
 public:
  /// The number of the stack with no frames.
  static constexpr std::uint32_t none = 0;

  call_stack_table() { add_stack(frame_list{}); }
  call_stack_table(call_stack_table&&) = default;
  call_stack_table& operator=(call_stack_table&&) = default;
  ~call_stack_table() = default;

  /// These give the number that an equal frame or stack has already, or else the next one.
  std::uint32_t add_frame(stack_frame const& frame);
  /// `frames` are numbers from `add_frame`, innermost first.
  std::uint32_t add_stack(std::vector<std::uint32_t> const& frames);
  std::uint32_t add_stack(call_stack stack);

  [[nodiscard]] std::size_t frame_count() const noexcept { return frames_.size(); }
  [[nodiscard]] std::size_t stack_count() const noexcept { return stacks_.size(); }
  [[nodiscard]] stack_frame const& frame(std::size_t number) const { return *frames_[number]; }
  [[nodiscard]] std::span<std::uint32_t const> stack(std::size_t number) const {
    return *stacks_[number];
  }
  [[nodiscard]] std::vector<stack_frame> frames_of(std::size_t number) const;

 private:
  using frame_list = std::vector<std::uint32_t>;

  std::unordered_map<stack_frame, std::uint32_t, absl::Hash<stack_frame>> frame_numbers_;
  std::unordered_map<frame_list, std::uint32_t, absl::Hash<frame_list>> stack_numbers_;
  std::unordered_map<call_stack, std::uint32_t, absl::Hash<call_stack>> known_stacks_;
  std::vector<stack_frame const*> frames_;  // the keys of the maps, by number
  std::vector<frame_list const*> stacks_;
};

}  // namespace millpond::detail
