#pragma once

#include "driver/driver.hpp"
#include "ordering/fence.hpp"

#include <millpond/core/share_count.hpp>
#include <millpond/core/units.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>

namespace millpond::detail {

/// Pinned memory that one transfer at a time passes through, as a ring of slots. Each device keeps
/// a few areas of each size, made on first need, until it is reset.
class alignas(cache_line) staging_area {
 public:
  static constexpr std::size_t slots = 4;
  static constexpr std::size_t max_bytes = 16_MiB;

  struct give_back {
    void operator()(staging_area* area) const noexcept { area->leased_.clear(); }
  };
  using lease = std::unique_ptr<staging_area, give_back>;

  /// An idle area of at least `bytes`, up to `max_bytes`. Null if all are busy, or if no memory can
  /// be pinned.
  [[nodiscard]] static lease take(int device, std::size_t bytes);

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  /// Notes that a slot is in use until the stream's work so far is done. The area is not idle
  /// before that, whoever gives it back.
  void mark_busy(std::size_t slot, device_stream stream);
  void wait_for(std::size_t slot) const { fences_[slot].wait_on_host(); }

 private:
  std::atomic_flag leased_;
  std::byte* data_ = nullptr;
  context_generation pinned_in_ = 0;
  std::array<fence, slots> fences_;
  std::size_t last_marked_ = 0;
};

}  // namespace millpond::detail
