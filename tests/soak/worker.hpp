#pragma once

#include "soak/workplace.hpp"

#include <stop_token>

namespace millpond::test {

/// One thread's random program. It frees or posts all its blocks before it returns.
void work(std::stop_token const& stop, workplace& place, std::uint32_t seed);

}  // namespace millpond::test
