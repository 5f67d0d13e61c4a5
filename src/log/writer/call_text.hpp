#pragma once

#include "log/writer/call.hpp"
#include "log/writer/csv_text.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

/// Turns calls, in order, into the text of one log. It starts with the header.
class call_text {
 public:
  call_text();

  /// A `record_use` makes no row, but is kept for its block's free. Only a failure has `failure`.
  void add(logged_call const& call, call_context const& context, failure_details const* failure,
           std::uint64_t dropped_calls = 0);

  [[nodiscard]] std::string_view view() const noexcept { return text_.view(); }
  void clear() noexcept { text_.clear(); }

 private:
  csv_text text_;
  std::unordered_map<address, std::vector<logged_stream>> uses_;
  std::uint64_t stack_serial_ = 0;  // of the last stack that was written
  std::int64_t clock_offset_;       // from a stamp to local time
  std::int64_t latest_stamp_ = 0;
  std::optional<std::int64_t> first_day_;
};

}  // namespace millpond::detail
