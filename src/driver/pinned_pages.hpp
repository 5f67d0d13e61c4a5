#pragma once

#include "core/address.hpp"
#include "driver/host_pages.hpp"
#include "driver/resets.hpp"

#include <cstddef>
#include <optional>
#include <utility>

namespace millpond::detail {

/// Host memory of the library's own, on huge pages where the system has them, and pinned in place.
/// That is several times faster than having CUDA allocate it. A reset unpins it but leaves its
/// contents.
class pinned_pages {
 public:
  /// Empty if the host has no room, or will lock no more. Where the device cannot pin in place, the
  /// memory stays pageable.
  [[nodiscard]] static std::optional<pinned_pages> make(int device, std::size_t bytes,
                                                        on_fork behaviour);

  pinned_pages(pinned_pages&& other) noexcept
      : device_{other.device_},
        made_{other.made_},
        range_{std::exchange(other.range_, {})},
        is_pinned_{std::exchange(other.is_pinned_, false)} {}
  pinned_pages& operator=(pinned_pages&&) = delete;
  /// No work uses it any more. It may wait for the whole device.
  ~pinned_pages();

  /// What the destructor does first, for a caller that wants the error. It may be tried again.
  void unpin();

  /// Whole host pages, from the start of a huge one.
  [[nodiscard]] byte_range range() const noexcept { return range_; }
  [[nodiscard]] bool was_reset() const { return made_.is_over(); }

 private:
  explicit pinned_pages(int device) : device_{device}, made_{device} {}

  int device_;
  generation_stamp made_;
  byte_range range_{};
  bool is_pinned_ = false;
};

}  // namespace millpond::detail
