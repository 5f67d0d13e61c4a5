#pragma once

#include "command/study/live_set.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millpond::command {

/// Puts each block on a path of frames, for a flame graph or a profile: its call stack, or else the
/// parts of its label, or else its size class.
class block_paths {
 public:
  explicit block_paths(loaded_log const& log);

  [[nodiscard]] std::size_t count() const noexcept { return paths_.size(); }
  /// The path of the block that a step allocates.
  [[nodiscard]] std::uint32_t of(std::size_t step) const noexcept;
  /// Innermost first.
  [[nodiscard]] std::span<std::uint32_t const> frames(std::size_t path) const;
  [[nodiscard]] std::string const& label(std::size_t path) const;

  [[nodiscard]] std::size_t frame_count() const noexcept;
  [[nodiscard]] stack_frame const& frame(std::size_t number) const;
  [[nodiscard]] std::string name(std::size_t frame) const;
  /// False for a label's part or a size class, which is all in `function`.
  [[nodiscard]] bool is_call(std::size_t frame) const noexcept;

  struct totals {
    tally allocated;
    tally live;
  };
  /// For each path, after the first `done` steps.
  [[nodiscard]] std::vector<totals> after(std::size_t done) const;

 private:
  struct entry {
    std::uint32_t label;
    std::uint32_t call_stack;
    std::vector<std::uint32_t> named_frames;  // if it has no call stack
  };

  [[nodiscard]] std::uint32_t add_name(std::string_view name);

  log_script const& script_;
  detail::call_stack_table names_;  // numbered after the log's own frames
  std::vector<entry> paths_;        // the size classes come first
  std::vector<std::uint32_t> by_context_;
};

}  // namespace millpond::command
