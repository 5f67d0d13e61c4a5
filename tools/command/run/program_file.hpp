#pragma once

#include <string>

namespace millpond::command {

/// Throws `std::invalid_argument` if the loader would put no library of ours into the program, or
/// into a script's interpreter. A program that cannot be found or read is left to `exec`.
void check_can_preload(std::string const& program);

}  // namespace millpond::command
