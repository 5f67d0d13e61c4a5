#pragma once

#include "core/address.hpp"

#include <millpond/core/stream_ref.hpp>
#include <millpond/core/units.hpp>
#include <millpond/diagnostics/call_stack.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace millpond::detail {

/// Rises when a column changes its meaning. A new column alone leaves it as it is.
inline constexpr unsigned log_version = 1;

/// RMM's six come first, and its three actions are the only ones, so that its tools read our logs.
enum class log_column : std::uint8_t {
  thread,
  time,
  action,
  pointer,
  size,
  stream,
  stream_identity,
  alignment,
  device,
  label,
  record_use,
  reserved,
  cap,
  device_free,
  device_total,
  stack,
  call_stack,
  frames,
  dropped,
  day,
  version,
};
inline constexpr std::array<std::string_view, 21> log_column_names{
    "Thread",      "Time",   "Action",    "Pointer",   "Size",     "Stream", "StreamId",
    "Alignment",   "Device", "Label",     "RecordUse", "Reserved", "Cap",    "DeviceFree",
    "DeviceTotal", "Stack",  "CallStack", "Frames",    "Dropped",  "Day",    "Version"};

enum class log_action : std::uint8_t { allocate, free, failure };
inline constexpr std::array<std::string_view, 3> log_action_names{"allocate", "free",
                                                                  "allocate failure"};

inline constexpr std::int64_t microseconds_per_second = 1'000'000;
inline constexpr std::int64_t microseconds_per_day = 86'400 * microseconds_per_second;

struct logged_stream {
  /// The id of a call that names no stream, spelled "sync".
  static constexpr stream_id synchronous = ~stream_id{0};

  address handle = 0;
  stream_id id = 0;  ///< Zero for a default stream, and where it could not be asked.

  friend bool operator==(logged_stream const&, logged_stream const&) = default;
};

/// What the stack knew when a request failed.
struct failure_facts {
  std::optional<std::size_t> reserved;
  std::optional<std::size_t> cap;
  std::optional<std::size_t> device_free;
  std::optional<std::size_t> device_total;
};

/// One call. The views last only as long as the call that is given the row.
struct log_row {
  std::uint64_t thread = 0;
  std::optional<std::int64_t> time;  ///< Microseconds since midnight.
  log_action action = log_action::allocate;
  address pointer = 0;
  std::size_t size = 0;
  logged_stream stream;
  std::size_t alignment = default_alignment;
  std::optional<int> device;
  std::string_view label;
  std::span<logged_stream const> uses;  ///< On a free: the streams given to `record_use`.
  failure_facts failure;
  std::string_view stack;  ///< On the first row of a stack, and on a failure.

  /// Of an allocation or a failure; empty if none was kept. `call_stack::of` makes one from frames,
  /// and equal frames give equal stacks. In a file, CallStack holds a number, and the first row
  /// with that number lists the stack in Frames.
  millpond::call_stack call_stack;
  /// How many calls were left out between the row before and this one. A flight recorder's log
  /// starts with the older blocks that were still live when its latest calls begin, each in its own
  /// order and at its own time. So up to the last row that has a count, the log holds no block that
  /// was freed, and does not show the peak. From that row on it holds every call.
  std::uint64_t dropped_calls = 0;
  /// Midnights since the log began, where rows may be more than hours apart.
  std::optional<std::uint32_t> day;
};

}  // namespace millpond::detail
