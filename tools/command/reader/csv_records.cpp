#include "command/reader/csv_records.hpp"

#include "command/reader/bad_log.hpp"

#include <millpond/core/units.hpp>

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

/// Moves `at` past the quote, and is false if there is none. A doubled quote stands for one.
bool copy_to_closing_quote(char const*& at, char const* end, char*& out) noexcept {
  for (; at != end; *out++ = *at++) {
    if (*at != '"') continue;
    ++at;
    if (at == end || *at != '"') return true;
  }
  return false;
}

}  // namespace

bool csv_records::next() {
  if (std::exchange(is_put_back_, false)) return true;
  source_.consume(taken_);
  taken_ = 0;
  first_line_ = last_line_ + 1;
  take_line();
  return taken_ != 0;
}

/// The end of the window if there is none. The break seen last is sought first, as it is nearest.
std::size_t csv_records::find_line_break() noexcept {
  std::string_view const window = source_.window();
  std::size_t const usual = std::min(window.find(usual_break_, taken_), window.size());
  std::size_t const other =
      window.substr(0, usual).find(usual_break_ == '\n' ? '\r' : '\n', taken_);
  if (other == std::string_view::npos) return usual;
  usual_break_ = window[other];
  return other;
}

void csv_records::take_line() {
  ++last_line_;
  std::size_t end = find_line_break();
  // One more byte is needed, to tell CR from CRLF.
  while (end + 1 >= source_.window().size() && end <= max_line_bytes) [[unlikely]] {
    try {
      if (!source_.extend()) break;
    } catch (bad_log const& error) {
      throw bad_log{last_line_, error.what()};
    }
    end = find_line_break();
  }
  if (end > max_line_bytes) [[unlikely]] {
    throw bad_log{first_line_,
                  (first_line_ == last_line_ ? "the line is longer than the limit of "
                                             : "a quote is not closed within the limit of ") +
                      format_bytes(max_line_bytes)};
  }
  std::string_view const window = source_.window();
  terminated_ = end < window.size();
  text_ = window.substr(0, end);
  taken_ = text_.size();
  if (terminated_) taken_ += window.substr(end).starts_with("\r\n") ? 2 : 1;
}

std::span<std::string_view const> csv_records::split(char separator) {
  fields_.clear();
  is_open_ = false;
  if (text_.find('"') != std::string_view::npos) {
    split_quoted(separator);
    return fields_;
  }
  for (char const *at = text_.data(), *const end = at + text_.size();; ++at) {
    char const* const begin = std::exchange(at, std::find(at, end, separator));
    fields_.emplace_back(begin, at);
    if (at == end) return fields_;
  }
}

std::span<std::string_view const> csv_records::split_to_closing_quote(char separator) {
  // A doubled quote leaves the field open, so each further line need only be counted.
  for (bool open = true; open && terminated_;) {
    std::size_t const seen = text_.size();
    take_line();
    for (char const letter : text_.substr(seen)) open = open != (letter == '"');
  }
  std::span<std::string_view const> const fields = split(separator);
  if (is_open_ && first_line_ != last_line_) throw bad_log{first_line_, "a quote is never closed"};
  return fields;
}

/// A quote counts only at the start of a field.
void csv_records::split_quoted(char separator) {
  if (unquoted_.size() < text_.size()) unquoted_.resize(text_.size());
  char const* at = text_.data();
  char const* const end = at + text_.size();
  char* out = unquoted_.data();
  for (;; ++at) {
    char const* const begin = out;
    while (at != end && *at == ' ') ++at;
    is_open_ = at != end && *at == '"' && !copy_to_closing_quote(++at, end, out);
    while (at != end && *at != separator) *out++ = *at++;
    fields_.emplace_back(begin, out);
    if (at == end) return;
  }
}

}  // namespace millpond::detail
