#pragma once

#include "log/row.hpp"

#include <millpond/core/label.hpp>
#include <millpond/diagnostics/call_stack.hpp>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace millpond::detail {

/// What the calls of one adaptor have in common.
struct call_context {
  std::uint64_t serial = 0;  ///< Differs between adaptors, even where one takes another's address.
  std::optional<int> device;
  std::string stack;
  std::atomic<bool> is_muted{false};
};

/// What a failure adds to its call.
struct failure_details {
  failure_facts facts;
  std::string stack;
};

enum class call_kind : std::uint8_t {
  allocate,
  free,
  failure,
  record_use,
  /// Growing frees the old address at a moment that the adaptor cannot see, or not at all. So it
  /// is announced before, and settled after by one of the next two.
  grow_begins,
  grow_moved,
  grow_declined,
};

/// A call as an adaptor sees it, before it is a row.
struct logged_call {
  std::int64_t stamp;
  address pointer;
  std::size_t size;
  logged_stream stream;
  millpond::label label;
  millpond::call_stack call_stack;
  std::uint32_t thread;
  call_kind kind;
  std::uint8_t alignment_log2;
};

/// Nanoseconds on the steady clock.
[[nodiscard]] inline std::int64_t stamp_now() noexcept {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

}  // namespace millpond::detail
