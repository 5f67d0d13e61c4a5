#pragma once

#include <string>

namespace millpond::command {

/// The whole report, around the JSON that its script draws.
[[nodiscard]] std::string report_page(std::string const& data);

[[nodiscard]] bool is_report_page(std::string const& path);

}  // namespace millpond::command
