#pragma once

#include <millpond/core/resource_ref.hpp>
#include <millpond/core/units.hpp>

#include <chrono>
#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

namespace millpond::test {

/// What the soak's live blocks fill, and so the cap to give its pool.
inline constexpr std::size_t soak_cap = 2_GiB;

struct soak_result {
  std::vector<std::string> faults;
  std::size_t blocks = 0;
  std::size_t streams = 0;
  std::size_t graphs = 0;
  std::size_t peak_live = 0;
  std::size_t false_shortages = 0;
  /// Refusals during a capture, when the pool promises less.
  std::size_t excused_shortages = 0;
  // After each round, with every block freed.
  std::vector<std::size_t> host_bytes;
  std::vector<std::size_t> events;

  [[nodiscard]] bool host_memory_grew() const;
  [[nodiscard]] bool events_grew() const;
};

std::ostream& operator<<(std::ostream& out, soak_result const& result);

/// Runs rounds of 16 new threads on `resource`. Stops early at a fault or a false shortage.
[[nodiscard]] soak_result soak(resource_ref resource, std::chrono::duration<double> length);

}  // namespace millpond::test
