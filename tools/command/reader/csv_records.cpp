#include "command/reader/csv_records.hpp"

#include "command/reader/bad_log.hpp"

#include <millpond/core/units.hpp>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace millpond::detail {
namespace {

// Text is searched sixteen bytes at a time, which the input's padding allows.
using chunk = char __attribute__((vector_size(input::padding)));

chunk chunk_at(char const* text) noexcept {
  chunk bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

/// A bit for each byte that equals `wanted`.
unsigned matches(chunk bytes, char wanted) noexcept {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(bytes == wanted)));
#else
  auto const halves = std::bit_cast<std::array<std::uint64_t, 2> >(bytes == wanted);
  auto const gather = [](std::uint64_t half) {
    return static_cast<unsigned>(((half & 0x8040201008040201) * 0x0101010101010101) >> 56U);
  };
  return gather(halves[0]) | (gather(halves[1]) << 8U);
#endif
}

std::size_t first_match(unsigned found) noexcept {
  return static_cast<std::size_t>(std::countr_zero(found));
}

/// At or past the end of `text` if there is none.
std::size_t find_line_break(std::string_view text, std::size_t from) noexcept {
  for (; from < text.size(); from += sizeof(chunk)) {
    chunk const bytes = chunk_at(text.data() + from);
    unsigned const found = matches(bytes, '\n') | matches(bytes, '\r');
    if (found != 0) return from + first_match(found);
  }
  return from;
}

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
  source_.consume(taken_);
  taken_ = 0;
  first_line_ = last_line_ + 1;
  take_line();
  return taken_ != 0;
}

void csv_records::take_line() {
  ++last_line_;
  std::size_t end = find_line_break(source_.window(), taken_);
  // One more byte is needed, to tell CR from CRLF.
  while (end + 1 >= source_.window().size() && end <= max_line_bytes) [[unlikely]] {
    try {
      if (!source_.extend()) break;
    } catch (bad_log const& error) {
      throw bad_log{last_line_, error.what()};
    }
    end = find_line_break(source_.window(), taken_);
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

std::span<std::string_view const> csv_records::split(char separator, bool may_continue) {
  if (!split_unquoted(separator, text_.size()) && !split_quoted(separator) && may_continue)
      [[unlikely]] {
    // A doubled quote leaves the field open, so each further line need only be counted.
    for (bool open = true; open && terminated_;) {
      std::size_t const seen = text_.size();
      take_line();
      for (char const letter : text_.substr(seen)) open = open != (letter == '"');
    }
    if (!split_quoted(separator) && first_line_ != last_line_) {
      throw bad_log{first_line_, "a quote is never closed"};
    }
  }
  return {fields_.data(), field_count_};
}

std::span<std::string_view const> csv_records::split_start(char separator, std::size_t length) {
  if (!split_unquoted(separator, length)) return {};
  return {fields_.data(), field_count_};
}

/// False if the first `size` bytes have a quote.
bool csv_records::split_unquoted(char separator, std::size_t size) {
  if (fields_.size() <= size) fields_.resize(size + 1);
  char const* const text = text_.data();
  std::string_view* field = fields_.data();
  std::size_t begin = 0;
  for (std::size_t at = 0; at < size; at += sizeof(chunk)) {
    chunk const bytes = chunk_at(text + at);
    unsigned const in_line = (1U << std::min(size - at, sizeof(chunk))) - 1;
    if ((matches(bytes, '"') & in_line) != 0) return false;
    for (unsigned found = matches(bytes, separator) & in_line; found != 0; found &= found - 1) {
      std::size_t const end = at + first_match(found);
      *field++ = {text + begin, end - begin};
      begin = end + 1;
    }
  }
  *field++ = {text + begin, size - begin};
  field_count_ = static_cast<std::size_t>(field - fields_.data());
  return true;
}

/// False if the text ends inside quotes. A quote counts only at the start of a field.
bool csv_records::split_quoted(char separator) {
  if (fields_.size() <= text_.size()) fields_.resize(text_.size() + 1);
  if (unquoted_.size() < text_.size()) unquoted_.resize(text_.size());
  char const* at = text_.data();
  char const* const end = at + text_.size();
  char* out = unquoted_.data();
  for (field_count_ = 0;; ++at) {
    char const* const begin = out;
    while (at != end && *at == ' ') ++at;
    bool is_open = at != end && *at == '"';
    if (is_open) is_open = !copy_to_closing_quote(++at, end, out);
    while (at != end && *at != separator) *out++ = *at++;
    fields_[field_count_++] = {begin, static_cast<std::size_t>(out - begin)};
    if (at == end) return !is_open;
  }
}

}  // namespace millpond::detail
