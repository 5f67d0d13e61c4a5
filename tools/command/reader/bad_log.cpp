#include "command/reader/bad_log.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

namespace millpond::detail {

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(std::string{text.substr(0, longest)}),
                      text.size() > longest ? "...\"" : "\"");
}

}  // namespace millpond::detail
