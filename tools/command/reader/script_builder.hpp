#pragma once

#include "command/reader/read_log.hpp"
#include "command/reader/script.hpp"
#include "command/reader/stream_numbers.hpp"
#include "core/address_table.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

inline constexpr std::size_t max_log_lines = 2'000'000'000;
/// Of streams, and of distinct pairs of a thread and a label.
inline constexpr std::size_t max_log_names = 4'000'000;
inline constexpr std::size_t max_log_label_bytes = 64U << 10U;

/// Matches each free to its allocation, and numbers the threads and labels.
class script_builder final : public row_sink {
 public:
  script_builder();

  void add(log_row const& row, std::size_t line) override;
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

  void enter_site(log_row const& row);
  void advance_time(std::optional<std::int64_t> time);
  [[nodiscard]] std::uint32_t stream_index(logged_stream stream);

  log_script script_;
  address_table<std::uint32_t> live_;  // the step that allocated each
  std::vector<std::uint32_t> free_slots_;
  std::size_t line_ = 0;

  std::unordered_map<std::uint64_t, std::uint32_t> threads_;
  std::unordered_map<std::string, std::uint32_t, text_hash, std::equal_to<>> labels_;
  std::unordered_map<std::uint64_t, std::uint32_t> sites_;
  call_site site_{};
  std::uint32_t site_index_ = 0;

  stream_numbers streams_{script_.streams};

  std::optional<std::int64_t> clock_;  // the latest time of day
  std::int64_t elapsed_ = 0;
  std::uint32_t clock_thread_ = 0;
};

}  // namespace millpond::detail
