#include "command/reader/row_parser.hpp"

#include "command/reader/bad_log.hpp"

#include <absl/strings/str_cat.h>

#include <utility>

namespace millpond::detail {

[[gnu::flatten]] log_row const& row_parser::parse(record fields) {
  fields_ = fields;
  if (optional_count(log_column::version) > log_version) {
    throw bad_field{"is newer than this millpond reads"};
  }
  row_.action = parse_action(field(log_column::action));
  row_.size = count(field(log_column::size));
  std::string_view const pointer = field(log_column::pointer);
  bool const needs_none = pointer.empty() && (row_.action == log_action::failure || row_.size == 0);
  row_.pointer = needs_none ? 0 : parse_address(pointer, columns_.separator);
  row_.stream.handle = parse_address(field(log_column::stream), columns_.separator);
  row_.thread = optional_count(log_column::thread).value_or(0);
  row_.time = columns_.has(log_column::time) ? times_.parse(field(log_column::time)) : 0;
  parse_extensions();
  return row_;
}

std::string row_parser::explain(bad_field const& error) {
  if (columns_.place_of(column_) >= fields_.size()) {
    return absl::StrCat("the row has ", fields_.size(), " of the header's ", columns_.width,
                        " fields, and no ", name_of(column_));
  }
  return absl::StrCat(name_of(column_), " ", excerpt(field(column_)), " ", error.cause);
}

std::string_view row_parser::field(log_column column) noexcept {
  column_ = column;
  return columns_.field(fields_, column);
}

std::uint64_t row_parser::count(std::string_view text) const {
  return parse_count(text, columns_.separator);
}

std::optional<std::size_t> row_parser::optional_count(log_column column) {
  std::string_view const text = field(column);
  return text.empty() ? std::nullopt : std::optional{count(text)};
}

std::optional<int> row_parser::optional_int(log_column column) {
  std::optional<std::size_t> const value = optional_count(column);
  if (!std::in_range<int>(value.value_or(0))) throw bad_field{"is too large"};
  return value;
}

std::string_view row_parser::text(log_column column, std::string& storage) {
  return parse_text(field(column), storage);
}

void row_parser::parse_extensions() {
  std::string_view const id = field(log_column::stream_identity);
  bool const is_sync = !id.empty() && id.front() > '9' && (id == "sync" || folded(id) == "sync");
  row_.stream.id = is_sync ? logged_stream::synchronous : id.empty() ? 0 : count(id);
  row_.alignment = optional_count(log_column::alignment).value_or(default_alignment);
  if (!is_power_of_two(row_.alignment) || row_.alignment > max_alignment) {
    throw bad_field{"is not a power of two up to 1 GiB"};
  }
  row_.device = optional_int(log_column::device);
  row_.label = text(log_column::label, label_);
  row_.stack = text(log_column::stack, stack_);
  row_.failure = {};
  if (row_.action == log_action::failure) {
    row_.failure = {optional_count(log_column::reserved), optional_count(log_column::cap),
                    optional_count(log_column::device_free),
                    optional_count(log_column::device_total)};
  }
  parse_uses(field(log_column::record_use));
  parse_call_stack();
  row_.dropped_calls = optional_count(log_column::dropped).value_or(0);
  row_.day = optional_int(log_column::day);
}

/// "0x1 0x55d0c0ffee00/14"
void row_parser::parse_uses(std::string_view text) {
  uses_.clear();
  while (!text.empty()) {
    std::string_view const use = text.substr(0, text.find(' '));
    std::size_t const slash = use.find('/');
    uses_.push_back({parse_address(use.substr(0, slash), columns_.separator),
                     slash == std::string_view::npos ? 0 : count(use.substr(slash + 1))});
    text = trimmed(text.substr(use.size()));
  }
  row_.uses = uses_;
}

void row_parser::parse_call_stack() {
  row_.call_stack = {};
  std::optional<std::size_t> const number = optional_count(log_column::call_stack);
  if (!number) return;
  std::string_view const frames = text(log_column::frames, frames_);
  if (!frames.empty()) call_stacks_.define(*number, frames);
  row_.call_stack = call_stacks_.find(*number);
}

}  // namespace millpond::detail
