#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

/// Figures and users' text, as people read them.
namespace millpond::command {

/// "112,223"
[[nodiscard]] std::string grouped(std::size_t number);
/// "1 block", "2 blocks"
[[nodiscard]] std::string counted(std::size_t number, std::string const& noun);
/// "1.5 ms"
[[nodiscard]] std::string duration_words(std::uint64_t microseconds);
/// With no terminal control characters, and at most `longest` bytes and an ellipsis.
[[nodiscard]] std::string printable(std::string const& text,
                                    std::size_t longest = std::string::npos);

}  // namespace millpond::command
