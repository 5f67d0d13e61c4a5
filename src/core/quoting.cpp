#include <millpond/core/quoting.hpp>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace millpond::detail {

std::string quote_if_needed(std::string_view text) {
  // A bare word could be the name of a flag, and some letters outside ASCII are read as spaces.
  bool const is_plain = text.find_first_of("./") != std::string_view::npos &&
                        text.find_first_of("|(),=\"'") == std::string_view::npos &&
                        std::ranges::all_of(text, absl::ascii_isgraph);
  if (is_plain) return std::string{text};
  return absl::StrCat("\"", absl::StrReplaceAll(std::string{text}, {{"\"", "\"\""}}), "\"");
}

}  // namespace millpond::detail
