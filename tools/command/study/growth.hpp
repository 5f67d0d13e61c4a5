#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace millpond::command {

/// A record is cut into this many cells of equal length.
inline constexpr int growth_cells = 512;
inline constexpr int steady_parts = 5;

/// A rise, in bytes and in blocks, that goes on to the end of a record.
struct growth {
  std::int64_t bytes = 0;  ///< Without any jump that stands out from the rest.
  std::int64_t blocks = 0;
  int first_cell = 0;
  int last_cell = 0;      ///< Later blocks are too young to tell from the work under way.
  int parts = 0;          ///< Of equal length, in each of which it rose.
  int longest_pause = 0;  ///< In cells: about one round of the program's loop.
  /// It paused for longer than that near the end, or many blocks as old were freed in the end.
  bool is_doubtful = false;

  [[nodiscard]] int length() const noexcept { return last_cell - first_cell; }
};

/// Finds whether some blocks pile up: more and more of them stay past their usual lifetime, and the
/// level that they never again fall below rises with them.
class growth_finder {
 public:
  /// `died` is `growth_cells` for a block that is live at the end.
  void add_block(int born, int died, std::size_t bytes) noexcept;
  /// The largest that rises in each of `steady_parts` equal parts of its span, or unless
  /// `is_steady` in each of two or three, as chance may do. `step_cells` is the usual lifetime of
  /// all the program's blocks.
  [[nodiscard]] std::optional<growth> find(bool is_steady, int step_cells) const;
  /// In cells, of nearly all the bytes that were freed.
  [[nodiscard]] int usual_lifetime() const;

  struct level {
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
  };
  using curve = std::array<level, growth_cells>;

 private:
  static constexpr std::array lifetimes{0, 2, 4, 8, 16, 24, 32, 48, 64, 96, 127};

  /// In each cell, the blocks that outlive it by the first of the `lifetimes` from `lifetime` up.
  [[nodiscard]] curve outliving(int lifetime) const;

  std::array<curve, lifetimes.size()> changes_{};
  curve survivors_{};  // by the cell of their birth
  std::array<double, growth_cells> freed_by_lifetime_{};
};

}  // namespace millpond::command
