#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <string>
#include <string_view>

namespace millpond::detail {

/// Text as the value of an option in a stack description. A quote within quotes is doubled.
[[nodiscard]] std::string quote_if_needed(std::string_view text);

}  // namespace millpond::detail

#endif
