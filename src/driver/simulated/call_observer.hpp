#pragma once

#include "core/non_copyable.hpp"

#include <millpond/core/stream_ref.hpp>

#include <atomic>
#include <cstdint>
#include <string_view>

namespace millpond::detail::simulated {

enum class call_kind : std::uint8_t {
  ordinary,
  acquires,  ///< It can say "full".
  releases,
};

/// How tests see the driver's calls, to count them, fail them and check which streams they touch.
/// Each `call` is a literal.
class call_observer : non_copyable {
 public:
  virtual ~call_observer() = default;

  /// Under the machine's lock. Throws to fail the call, or returns false to make it say "full".
  [[nodiscard]] virtual bool admit(std::string_view call, call_kind kind) = 0;
  virtual void stream_used(std::string_view call, cudaStream_t stream) = 0;
  virtual void stream_destroyed(cudaStream_t stream) = 0;
};

/// Null outside tests. An observer is never destroyed.
extern std::atomic<call_observer*> observer;

inline void note_stream_use(std::string_view call, cudaStream_t stream) {
  if (call_observer* const watching = observer) [[unlikely]] {
    watching->stream_used(call, stream);
  }
}

}  // namespace millpond::detail::simulated
