#pragma once

#include "command/reader/script.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

/// Says where each block came from: the user's own line if it has a call stack, or else its label.
class site_table {
 public:
  /// The site of the blocks that have neither.
  static constexpr std::uint32_t unnamed = 0;

  struct site {
    std::string name;                    ///< "train.py:14 step [label]", or the label alone.
    std::optional<std::uint32_t> frame;  ///< In the log's `call_stacks`.
  };
  struct placement {
    std::uint32_t site = unnamed;
    std::optional<std::uint32_t> library_frame;
  };

  explicit site_table(detail::log_script const& script);

  [[nodiscard]] placement const& of(detail::step_origin origin) const noexcept {
    return by_context_[origin.context];
  }
  [[nodiscard]] site const& operator[](std::size_t number) const noexcept { return sites_[number]; }
  [[nodiscard]] std::size_t size() const noexcept { return sites_.size(); }

 private:
  std::vector<site> sites_{1};
  std::vector<placement> by_context_;
};

}  // namespace millpond::command
