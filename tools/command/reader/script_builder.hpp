#pragma once

#include "command/reader/read_log.hpp"
#include "command/reader/script.hpp"
#include "command/reader/stream_numbers.hpp"
#include "core/address_table.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

inline constexpr std::size_t max_log_lines = 2'000'000'000;
/// Of streams, and of distinct triples of a thread, a label and a call stack.
inline constexpr std::size_t max_log_names = 4'000'000;
inline constexpr std::size_t max_log_label_bytes = 64U << 10U;

/// Matches each free to its allocation, and numbers the threads and labels.
class script_builder final : public row_sink {
 public:
  script_builder();

  void add(log_row const& row, std::size_t line) override {
    add_with_call_stack(row, line, call_stacks.add_stack(row.call_stack));
  }
  void add_with_call_stack(log_row const& row, std::size_t line, std::uint32_t call_stack) override;
  void add_other_line(std::size_t line) override { script_.oddities.other_lines.add(line); }
  void add_cut_row(std::size_t line) override { script_.oddities.cut_rows.add(line); }
  [[nodiscard]] log_script finish() &&;

 private:
  struct text_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void allocate(log_row const& row);
  void free(log_row const& row);
  void fail(log_row const& row);
  void release(step allocation);
  void push(step next);
  [[nodiscard]] step request(log_row const& row, step_kind kind);

  void enter_context(log_row const& row, std::uint32_t call_stack);
  void advance_time(log_row const& row);
  [[nodiscard]] std::uint32_t stream_index(logged_stream stream);

  log_script script_;
  address_table<std::uint32_t> live_;  // the step that allocated each
  std::vector<std::uint32_t> free_slots_;
  std::size_t line_ = 0;

  std::unordered_map<std::uint64_t, std::uint32_t> threads_;
  std::unordered_map<std::string, std::uint32_t, text_hash, std::equal_to<>> labels_;
  absl::flat_hash_map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::uint32_t>
      contexts_;
  call_context context_{};
  std::uint32_t context_index_ = 0;

  stream_numbers streams_{script_.streams};

  std::optional<std::int64_t> clock_;  // the latest time of day
  std::int64_t day_ = 0;
  std::int64_t elapsed_ = 0;
  std::uint32_t clock_thread_ = 0;
};

}  // namespace millpond::detail
