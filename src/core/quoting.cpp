#include "core/quoting.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace millpond::detail {

std::string quote_if_needed(std::string_view text) {
  if (!text.empty() && text.find_first_of("|(),=\"' \t\n\v\f\r") == std::string_view::npos) {
    return std::string{text};
  }
  return absl::StrCat("\"", absl::StrReplaceAll(std::string{text}, {{"\"", "\"\""}}), "\"");
}

}  // namespace millpond::detail
