#pragma once

#include "core/description/layer_options.hpp"
#include "core/description/text_cursor.hpp"

#include <functional>
#include <span>
#include <string>

namespace millpond::detail {

/// Reads the options in brackets, if any, that follow the name of `owner`, which is at `start`.
/// `read_stack` reads the value of an `option_kind::stack`. Throws `std::invalid_argument`.
[[nodiscard]] layer_options read_options(
    text_cursor& cursor, std::size_t start, std::string_view owner,
    std::span<option_spec const> specs,
    std::function<void(option_spec const&)> const& read_stack = {});

/// What stands for the option's value in help and in errors: "SIZE". Empty for a flag.
[[nodiscard]] std::string placeholder_of(option_spec const& option);

}  // namespace millpond::detail
