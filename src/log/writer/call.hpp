#pragma once

#include "log/row.hpp"

#include <millpond/core/label.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace millpond::detail {

/// What the calls of one adaptor have in common, or what one failure adds. It lasts until a flush
/// after its last call.
struct call_context {
  std::uint64_t serial = 0;  ///< Differs between adaptors, even where one takes another's address.
  std::optional<int> device;
  std::string stack;
  failure_facts failure;
  std::atomic<bool> is_muted{false};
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

/// A call as the hot path keeps it, before it is text.
struct logged_call {
  std::int64_t stamp;  ///< Nanoseconds on the steady clock.
  address pointer;
  std::size_t size;
  logged_stream stream;
  millpond::label label;
  call_context const* context;
  std::uint32_t thread;
  call_kind kind;
  std::uint8_t alignment_log2;
};

}  // namespace millpond::detail
