#pragma once

#include "command/reader/script.hpp"
#include "command/site_table.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

using detail::log_script;
using detail::step;
using detail::step_kind;

struct log_source {
  std::string path;
  std::optional<int> device;
};

struct loaded_log {
  std::string name;
  log_script script;
  std::vector<std::string> warnings;  ///< What the reader left out or had to assume.
  site_table sites{script};

  [[nodiscard]] std::uint32_t site_of(std::size_t step) const noexcept {
    return sites.of(script.origins[step]).site;
  }
};

/// Throws `detail::bad_log`. The warnings also go to standard error.
[[nodiscard]] loaded_log load(log_source const& source);

/// The steps that allocated what is live after the first `done` steps, in order.
[[nodiscard]] std::vector<std::uint32_t> live_after(log_script const& script, std::size_t done);

[[nodiscard]] inline std::size_t steps_to_peak(log_script const& script) noexcept {
  return script.peak_live_bytes != 0 ? script.peak_step + 1 : 0;
}

/// What a step adds to the live bytes, modulo 2^64.
[[nodiscard]] inline std::size_t growth_of(step const& next) noexcept {
  if (next.kind == step_kind::allocate) return next.bytes;
  return next.kind == step_kind::free ? -next.bytes : 0;
}

[[nodiscard]] std::string stream_name(log_script const& script, std::size_t stream);

}  // namespace millpond::command
