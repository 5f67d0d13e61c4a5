#pragma once

#include "core/non_copyable.hpp"

#include <millpond/core/call_watcher.hpp>
#include <millpond/diagnostics/leak_report.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace millpond::detail {

/// The blocks that the program has allocated while any check was open, and not freed.
class ledger {
 public:
  struct entry {
    tracked_allocation allocation;
    std::uint64_t serial = 0;
  };

  /// A check's view: the blocks allocated while it lives.
  class scope : non_copyable {
   public:
    explicit scope(std::size_t limit = std::numeric_limits<std::size_t>::max());
    ~scope();

    [[nodiscard]] std::vector<tracked_allocation> live() const;
    /// As `live`, and makes them exempt from now on.
    [[nodiscard]] std::vector<tracked_allocation> take_live();
    [[nodiscard]] std::size_t peak() const;
    /// What was live when the limit was first passed. Empty if it was not, or once taken.
    [[nodiscard]] std::vector<tracked_allocation> take_excess();
    [[nodiscard]] std::size_t limit() const noexcept { return limit_; }

   private:
    friend ledger;

    ledger& ledger_;
    std::size_t limit_;
    std::uint64_t first_serial_ = 0;
    std::size_t live_bytes_ = 0;
    std::size_t peak_ = 0;
    std::vector<tracked_allocation> excess_;
  };

  /// A serial of zero is a new block's; any other puts back what `take` gave.
  void add(entry added);
  std::optional<entry> take(void* block, std::size_t bytes);

 private:
  [[nodiscard]] std::vector<tracked_allocation> since(std::uint64_t serial) const;

  std::mutex mutex_;
  std::vector<scope*> scopes_;
  // By size too: a user's pool may give out the address of a chunk that is here.
  std::map<std::pair<void*, std::size_t>, entry> entries_;
  std::uint64_t next_serial_ = 1;
};

/// Enters in the ledger each block that the program allocates.
[[nodiscard]] call_watcher& ledger_watcher();

}  // namespace millpond::detail
