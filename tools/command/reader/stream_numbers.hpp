#pragma once

#include "command/reader/script.hpp"

#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

namespace millpond::detail {

/// Tells a log's streams apart, though one handle may stand for several, and lists each once.
class stream_numbers {
 public:
  explicit stream_numbers(std::vector<script_stream>& listed) noexcept : listed_{listed} {}

  /// The place in the list of a stream that `thread` named.
  [[nodiscard]] std::uint32_t of(logged_stream stream, std::uint32_t thread) {
    if (listed_.empty() || last_asked_ != std::pair{stream, thread}) {
      last_number_ = find(stream, thread);
      last_asked_ = {stream, thread};
    }
    return last_number_;
  }

 private:
  [[nodiscard]] std::uint32_t find(logged_stream stream, std::uint32_t thread);

  std::vector<script_stream>& listed_;
  std::map<std::pair<stream_kind, std::uint32_t>, std::uint32_t> defaults_;
  std::unordered_map<stream_id, std::uint32_t> by_id_;
  std::unordered_map<address, std::uint32_t> by_handle_;  // the latest with each
  std::pair<logged_stream, std::uint32_t> last_asked_;
  std::uint32_t last_number_ = 0;
};

}  // namespace millpond::detail
