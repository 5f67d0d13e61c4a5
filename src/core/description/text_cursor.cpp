#include "core/description/text_cursor.hpp"

#include "core/format.hpp"
#include "core/utf8.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace millpond::detail {
namespace {

/// The last two, a no-break space and a byte-order mark, come with text that is pasted or saved.
constexpr std::array<std::string_view, 8> spaces{" ",  "\t", "\n",     "\r",
                                                 "\v", "\f", "\u00A0", "\uFEFF"};
constexpr std::size_t shown_around_mistake = 60;

std::string_view without_trailing_spaces(std::string_view text) {
  for (;;) {
    auto const* const space =
        std::ranges::find_if(spaces, [&](std::string_view one) { return text.ends_with(one); });
    if (space == spaces.end()) return text;
    text.remove_suffix(space->size());
  }
}

}  // namespace

text_cursor::text_cursor(std::string_view text, std::string_view origin)
    : text_{text}, origin_{origin} {
  if (std::size_t const null = text.find('\0'); null != std::string_view::npos) {
    fail_at(null, "it holds a null byte: is it UTF-16?");
  }
  skip_spaces();
}

bool text_cursor::at_one_of(std::string_view symbols) const noexcept {
  return !at_end() && symbols.find(text_[position_]) != std::string_view::npos;
}

bool text_cursor::take(char symbol) noexcept {
  if (!at_one_of({&symbol, 1})) return false;
  ++position_;
  skip_spaces();
  return true;
}

std::string text_cursor::take_name() {
  std::string name;
  for (; at_one_of("_-") || (!at_end() && absl::ascii_isalnum(text_[position_])); ++position_) {
    name += at_one_of("-") ? '_' : absl::ascii_tolower(text_[position_]);
  }
  skip_spaces();
  return name;
}

std::string_view text_cursor::take_run_of(std::string_view symbols) noexcept {
  std::size_t const begin = position_;
  while (at_one_of(symbols)) ++position_;
  skip_spaces();
  return read_since(begin);
}

std::string_view text_cursor::read_since(std::size_t begin) const {
  return without_trailing_spaces(text_.substr(begin, position_ - begin));
}

std::string text_cursor::take_value() {
  if (at_one_of("\"'")) return take_quoted();
  std::size_t const begin = position_;
  position_ = std::min(text_.find_first_of("(),|", begin), text_.size());
  return std::string{read_since(begin)};
}

std::string text_cursor::take_quoted() {
  std::size_t const opening = position_;
  std::string_view const quote = text_.substr(opening, 1);
  std::string value;
  for (;;) {
    std::size_t const closing = text_.find(quote, position_ + 1);
    if (closing == std::string_view::npos) fail_at(opening, "this quote is never closed");
    value += text_.substr(position_ + 1, closing - position_ - 1);
    position_ = closing + 1;
    if (!at_one_of(quote)) break;
    value += quote;
  }
  skip_spaces();
  return value;
}

bool text_cursor::at_comma_in_number() const noexcept {
  return at_one_of(",") && position_ + 1 < text_.size() &&
         absl::ascii_isdigit(text_[position_ - 1]) && absl::ascii_isdigit(text_[position_ + 1]);
}

void text_cursor::skip_spaces() noexcept {
  for (;;) {
    std::string_view const rest = text_.substr(position_);
    auto const* const space =
        std::ranges::find_if(spaces, [&](std::string_view one) { return rest.starts_with(one); });
    if (space == spaces.end()) return;
    position_ += space->size();
  }
}

void text_cursor::fail_at(std::size_t position, std::string_view problem) const {
  std::size_t begin = position - std::min(position, shown_around_mistake);
  std::size_t end = std::min(position + shown_around_mistake, text_.size());
  while (begin < position && continues_character(text_[begin])) ++begin;
  while (end > position && end < text_.size() && continues_character(text_[end])) --end;
  std::string shown{text_.substr(begin, end - begin)};
  std::ranges::replace_if(shown, absl::ascii_iscntrl, ' ');
  std::string const indent(count_characters(text_.substr(begin, position - begin)), ' ');
  throw std::invalid_argument{formatted("bad %s at column %d: %s\n  %s\n  %s^", origin_,
                                        count_characters(text_.substr(0, position)) + 1, problem,
                                        shown, indent)};
}

void text_cursor::fail_expecting(std::string_view expected) const {
  fail_at(position_, formatted("%s %s", at_end() ? "it ends before" : "expected", expected));
}

}  // namespace millpond::detail
