#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>

namespace millpond::detail {

/// What a page can be made able to do, as `cudaMalloc`'s memory is unasked.
namespace page_flag {
inline constexpr unsigned file_handle = 1U << 0U;    ///< Shared with another process.
inline constexpr unsigned rdma = 1U << 1U;           ///< Reached by a network card.
inline constexpr unsigned decompression = 1U << 2U;  ///< Used by the decompression engine.
inline constexpr unsigned fabric_handle = 1U << 3U;  ///< Shared over NVLink with another node.
}  // namespace page_flag

/// The flags of one device's pages: those that it offers and really takes. A device can offer RDMA
/// and refuse it (under WSL2), and refuses fabric handles to a user with no IMEX channel.
class page_flags {
 public:
  /// Whether a page with these flags can be created, mapped and opened. It leaves nothing behind.
  using trial = absl::FunctionRef<bool(unsigned flags)>;

  /// Thread-safe. The first call settles the answer, unless even a page with no flags fails, as on
  /// a full device: then it gives no flags, and the next call tries again.
  [[nodiscard]] unsigned choose(unsigned offered, trial works);

 private:
  static constexpr unsigned unsettled = ~0U;

  std::atomic<unsigned> chosen_{unsettled};
};

}  // namespace millpond::detail
