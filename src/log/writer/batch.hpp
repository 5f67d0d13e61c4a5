#pragma once

#include "log/writer/csv_text.hpp"
#include "log/writer/journal.hpp"

#include <cstdint>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

/// What one batch of calls leaves for the next.
struct carried_calls {
  std::unordered_map<address, std::vector<logged_stream>> uses;  ///< Until the block's free.
  std::unordered_map<address, logged_call> growing;
  std::uint64_t stack_serial = 0;  ///< Of the last stack written to the log.
};

/// A run of calls that is taken from the journal and formatted as text. It keeps its memory for the
/// next use.
class batch {
 public:
  /// Batches call this one at a time, in order.
  void fill(journal& source, carried_calls& carried);
  /// Batches may call this concurrently. `clock_offset` turns a stamp into local time.
  [[nodiscard]] std::string_view format(std::int64_t clock_offset, bool is_first);

 private:
  struct entry {
    logged_call const* call;
    std::uint32_t uses;  // in `uses_`, from 1
    bool writes_stack;
  };

  void add(logged_call const& call, carried_calls& carried);
  void settle_growth(logged_call const& cause, carried_calls& carried);

  journal::runs runs_;
  std::vector<logged_call const*> calls_;
  std::deque<logged_call> implied_frees_;
  std::vector<std::vector<logged_stream>> uses_;
  std::vector<entry> entries_;
  csv_text text_;
};

}  // namespace millpond::detail
