#pragma once

#include "log/recorder/call_history.hpp"
#include "log/writer/call_text.hpp"
#include "log/writer/destination.hpp"

#include <cstdint>
#include <filesystem>

namespace millpond::detail {

/// A log that is written from excerpts of a history. Its members throw as `destination`'s do.
class saved_log {
 public:
  saved_log(std::filesystem::path const& file, int device) : file_{file, device, false} {}

  /// The excerpt follows any that came before.
  void append(history_excerpt excerpt, call_context const& context);
  void clear();

  [[nodiscard]] destination& target() noexcept { return file_; }

 private:
  void add(numbered_call const& next, call_context const& context, failure_details const* failure);
  void write_text();

  destination file_;
  call_text text_;
  std::uint64_t next_row_ = 0;
};

}  // namespace millpond::detail
