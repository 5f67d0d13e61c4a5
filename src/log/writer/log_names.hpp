#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace millpond::detail {

/// Puts values for {device}, {pid} and {rank}. Any other name in braces is an
/// `std::invalid_argument`.
[[nodiscard]] std::filesystem::path expand_log_name(std::string_view pattern, int device);

/// For a log whose own name is in use: run.pid4711.dev1.csv, with a number from the second attempt.
[[nodiscard]] std::filesystem::path name_beside(std::filesystem::path const& file, int device,
                                                int attempt);

// These throw `std::system_error`.

/// Throws unless a log could be written there now. It makes no file.
void check_log_name(std::filesystem::path const& file);
/// run.csv becomes run.1.csv, or takes the first number that is free. Throws if it holds no log.
void set_aside(std::filesystem::path const& log);
[[noreturn]] void throw_unopened(std::filesystem::path const& file, int error,
                                 char const* why = "");

}  // namespace millpond::detail
