#pragma once

#include <millpond/core/tag.hpp>

#include <atomic>
#include <string_view>

namespace millpond::detail {

/// Set for good by the process's first tag or sleep. Until then a pool asks about neither.
extern std::atomic<bool> is_sleep_in_use;

/// Throws `std::invalid_argument`, with the names that there are, if no tag has had this one.
[[nodiscard]] memory_tag existing_tag(std::string_view name);

}  // namespace millpond::detail
