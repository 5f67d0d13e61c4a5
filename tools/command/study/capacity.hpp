#pragma once

#include "command/loaded_log.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace millpond::command {

enum class failure_cause : std::uint8_t { leak, need, outside, limit, fragmentation, unknown };

struct verdict {
  failure_cause cause;
  std::string explanation;
};

/// What a record proves about the memory that its last failed request could draw on.
class capacity {
 public:
  /// `device_memory` is for a record that does not tell it.
  capacity(log_script const& script, std::optional<std::size_t> device_memory);

  /// Why the request did not fit, whatever the live blocks were for.
  [[nodiscard]] verdict judge() const;

  [[nodiscard]] std::size_t request() const noexcept { return request_; }
  /// The request, and what was live.
  [[nodiscard]] std::size_t need() const noexcept { return need_; }
  [[nodiscard]] std::size_t earlier_peak() const noexcept { return earlier_peak_; }
  /// This much could be had, for certain.
  [[nodiscard]] std::size_t at_least() const noexcept;
  /// No more than this could be had.
  [[nodiscard]] std::size_t at_most() const noexcept;
  /// What the stack held and what the device had left.
  [[nodiscard]] std::optional<std::size_t> offered() const noexcept { return offered_; }
  [[nodiscard]] std::optional<std::size_t> device_total() const noexcept { return total_; }

 private:
  [[nodiscard]] bool exceeds(std::optional<std::size_t> bound) const noexcept;
  /// Whether the cap or the device is known to have kept the stack from growing by the request.
  [[nodiscard]] bool could_not_grow() const noexcept;
  [[nodiscard]] std::string sum() const;
  [[nodiscard]] verdict judge_full_device() const;
  [[nodiscard]] verdict judge_enough_memory() const;
  [[nodiscard]] std::string missing_facts() const;

  log_script const& script_;
  detail::script_failure const& failure_;
  std::size_t request_;
  std::size_t need_;
  std::size_t rounding_ = 0;  // what alignment may add to the need
  std::size_t earlier_peak_ = 0;
  std::size_t held_;  // by the stack, at least
  std::optional<std::size_t> offered_;
  std::optional<std::size_t> total_;
};

}  // namespace millpond::command
