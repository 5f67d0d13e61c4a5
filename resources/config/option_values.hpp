#pragma once

#include "config/layer_options.hpp"

#include <string>

namespace millpond::detail {

/// Reads the value of any option but a stack. Throws `std::invalid_argument`, saying what would do.
[[nodiscard]] layer_options::value parse_value(option_spec const& option, std::string const& text);

/// What stands for the option's value in help and in errors: "SIZE". Empty for a flag.
[[nodiscard]] std::string placeholder_of(option_spec const& option);

}  // namespace millpond::detail
