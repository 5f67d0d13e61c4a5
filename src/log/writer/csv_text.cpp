#include "log/writer/csv_text.hpp"

#include "core/utf8.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

namespace millpond::detail {
namespace {

constexpr std::size_t longest_number = 20;

/// A template's name can take many KiB, and a row must stay within what readers take.
std::string shortened(std::string const& function) {
  std::size_t end = 1000;
  if (function.size() <= end) return function;
  while (end > 0 && continues_character(function[end])) --end;
  return function.substr(0, end) + "...";
}

/// Writes into room that the caller has made.
class cursor {
 public:
  explicit cursor(char* start) noexcept : at_{start} {}

  [[nodiscard]] char* position() const noexcept { return at_; }

  cursor& put(char letter) noexcept {
    *at_++ = letter;
    return *this;
  }
  cursor& put(std::string_view text) noexcept {
    at_ = std::ranges::copy(text, at_).out;
    return *this;
  }
  cursor& number(std::uint64_t value) noexcept {
    at_ = std::to_chars(at_, at_ + longest_number, value).ptr;
    return *this;
  }
  template <class Integer>
  cursor& number(std::optional<Integer> value) noexcept {
    return value ? number(static_cast<std::uint64_t>(*value)) : *this;
  }
  cursor& hex(address value) noexcept {
    put("0x");
    at_ = std::to_chars(at_, at_ + longest_number, value, 16).ptr;
    return *this;
  }

  cursor& time(std::int64_t microseconds) noexcept {
    auto const second = static_cast<unsigned>(microseconds / microseconds_per_second);
    auto const part = static_cast<unsigned>(microseconds % microseconds_per_second);
    two_digits(second / 3600)
        .put(':')
        .two_digits(second / 60 % 60)
        .put(':')
        .two_digits(second % 60);
    return put('.').two_digits(part / 10'000).two_digits(part / 100 % 100).two_digits(part % 100);
  }

  /// A leading apostrophe keeps a spreadsheet from taking text for a formula, a number or a date.
  cursor& text(std::string_view value) noexcept {
    if (value.empty()) return *this;
    bool const is_quoted = std::ranges::any_of(
        value, [](char letter) { return letter == ',' || letter == ';' || letter == '"'; });
    if (is_quoted) put('"');
    if (std::string_view{"=+-@'.0123456789"}.find(value.front()) != std::string_view::npos)
      put('\'');
    for (char const& letter : value) {
      auto const code = static_cast<unsigned char>(letter);
      bool const is_outer_space =
          letter == ' ' && (&letter == &value.front() || &letter == &value.back());
      if (code < ' ' || code == 0x7f || letter == '\\' || is_outer_space) {
        put("\\x").put("0123456789abcdef"[code / 16]).put("0123456789abcdef"[code % 16]);
      } else {
        if (letter == '"') put('"');
        put(letter);
      }
    }
    return is_quoted ? put('"') : *this;
  }

 private:
  cursor& two_digits(unsigned value) noexcept {
    return put(static_cast<char>('0' + value / 10)).put(static_cast<char>('0' + value % 10));
  }

  char* at_;
};

}  // namespace

char* csv_text::make_room(std::size_t bytes) {
  if (buffer_.size() - size_ < bytes) buffer_.resize(2 * (size_ + bytes));
  return buffer_.data() + size_;
}

void csv_text::add_header() {
  for (std::string_view const name : log_column_names) {
    cursor{make_room(name.size() + 1)}.put(name).put(name == log_column_names.back() ? '\n' : ',');
    size_ += name.size() + 1;
  }
}

/// "7|8=step^train.py^31^^0": a frame is spelled out the first time that its number is used.
std::string csv_text::list_frames(call_stack stack) {
  auto const part = [](std::string const& text) {
    return absl::StrReplaceAll(text, {{"%", "%25"}, {"|", "%7c"}, {"^", "%5e"}});
  };
  std::string list;
  for (stack_frame const& frame : stack.frames()) {
    auto const [known, is_new] = frame_numbers_.try_emplace(frame, frame_numbers_.size() + 1);
    absl::StrAppend(&list, list.empty() ? "" : "|", known->second);
    if (!is_new) continue;
    absl::StrAppend(&list, "=", part(shortened(frame.function)), "^", part(frame.file), "^",
                    frame.line, "^", part(frame.module), "^", absl::Hex(frame.offset));
  }
  return list;
}

std::optional<std::size_t> csv_text::number_of(call_stack stack, std::string& frames) {
  auto const [known, is_new] = stack_numbers_.try_emplace(stack);
  if (is_new) frames = list_frames(stack);
  if (!frames.empty()) known->second = stack_numbers_.size();
  return known->second;
}

void csv_text::add(log_row const& row) {
  std::string frames;
  auto const stack_number =
      row.call_stack.empty() ? std::nullopt : number_of(row.call_stack, frames);
  std::size_t const numbers = log_column_names.size() + 2 * row.uses.size();
  cursor out{make_room(numbers * (longest_number + 2) +
                       4 * (row.label.size() + row.stack.size() + frames.size()))};
  out.number(row.thread).put(',');
  if (row.time) out.time(*row.time);
  out.put(',').put(log_action_names[static_cast<std::size_t>(row.action)]).put(',');
  out.hex(row.pointer).put(',').number(row.size).put(',').hex(row.stream.handle).put(',');
  if (row.stream.id == logged_stream::synchronous) {
    out.put("sync");
  } else if (row.stream.id != 0) {
    out.number(row.stream.id);
  }
  out.put(',').number(row.alignment).put(',').number(row.device).put(',').text(row.label).put(',');
  for (logged_stream const& use : row.uses) {
    if (&use != row.uses.data()) out.put(' ');
    out.hex(use.handle);
    if (use.id != 0) out.put('/').number(use.id);
  }
  out.put(',').number(row.failure.reserved).put(',').number(row.failure.cap).put(',');
  out.number(row.failure.device_free).put(',').number(row.failure.device_total).put(',');
  out.text(row.stack).put(',').number(stack_number).put(',').text(frames).put(',');
  if (row.dropped_calls != 0) out.number(row.dropped_calls);
  out.put(',').number(row.day).put(',').number(log_version).put('\n');
  size_ = static_cast<std::size_t>(out.position() - buffer_.data());
}

}  // namespace millpond::detail
