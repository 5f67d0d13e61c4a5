#pragma once

#include "core/relaxed.hpp"
#include "driver/pinned_pages.hpp"
#include "pools/engine/page_loan.hpp"
#include "pools/sleep/copy_queue.hpp"

#include <cstddef>
#include <list>
#include <span>
#include <vector>

namespace millpond::detail {

[[nodiscard]] std::size_t used_bytes(std::span<lent_page const> pages) noexcept;

/// The contents of sleeping pages, packed into segments of pinned memory. The segments outlast
/// their contents, so that only the first sleep has to pin. The caller locks.
class saved_copy {
 public:
  /// What the segments take. This needs no lock.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

  /// Copies the used parts of the pages, and waits for that. False if the host has no room.
  /// One of the next two follows, also after an exception.
  [[nodiscard]] bool save(int device, std::span<lent_page const> pages);
  void commit() noexcept;
  /// Gives back the segments that `save` added.
  void roll_back() noexcept;

  /// Queues the copy back of what was saved of `part`, or zeroes it if there are no contents.
  void restore(copy_queue& copies, byte_range part) const;
  void forget_contents() noexcept { pieces_.clear(); }
  /// Gives back the segments that hold nothing of what these pages use.
  void shrink_to(std::span<lent_page const> pages);

 private:
  struct piece {
    byte_range on_device;
    address on_host;
    pinned_pages const* segment;
  };

  /// Those that overlap `part`.
  [[nodiscard]] std::span<piece const> pieces_in(byte_range part) const noexcept;
  void count_bytes() noexcept;

  std::list<pinned_pages> segments_;
  std::list<pinned_pages> added_;  // by a `save` that is not yet committed
  std::vector<piece> pieces_;      // by device address
  relaxed<std::size_t> bytes_;
};

}  // namespace millpond::detail
