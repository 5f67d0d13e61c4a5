#pragma once

#include "support/test_device.hpp"

#include <millpond/ordering/stream.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace millpond::test {

/// A way for a program to come by a stream.
struct stream_kind {
  enum class origin : std::uint8_t { legacy, per_thread, known, vouched, raw };

  std::string_view name;
  origin from;
  bool blocking;  ///< It is the legacy stream, or takes turns with it.

  [[nodiscard]] constexpr bool can_capture() const { return from != origin::legacy; }
};

namespace kinds {

inline constexpr stream_kind legacy{"legacy", stream_kind::origin::legacy, true};
inline constexpr stream_kind per_thread{"per-thread", stream_kind::origin::per_thread, true};
inline constexpr stream_kind known{"known", stream_kind::origin::known, false};
inline constexpr stream_kind known_blocking{"known blocking", stream_kind::origin::known, true};
inline constexpr stream_kind vouched{"vouched", stream_kind::origin::vouched, false};
inline constexpr stream_kind raw{"raw", stream_kind::origin::raw, false};
inline constexpr stream_kind raw_blocking{"raw blocking", stream_kind::origin::raw, true};
inline constexpr std::array all{legacy,  per_thread, known,       known_blocking,
                                vouched, raw,        raw_blocking};

}  // namespace kinds

/// Owns a stream of any kind. A per-thread one is that of whichever thread uses it.
class any_stream {
 public:
  explicit any_stream(stream_kind const& kind) {
    using enum stream_kind::origin;
    if (kind.from == per_thread) ref_ = stream_ref::per_thread();
    if (kind.from == known) {
      ref_ = known_.emplace(kind.blocking ? stream_flags::blocking : stream_flags::non_blocking);
    }
    if (kind.from == raw || kind.from == vouched) {
      raw_ = make_raw_stream(kind.blocking);
      ref_ = raw_.get();
    }
    if (kind.from == vouched) ref_ = known_.emplace(stream::vouch_for(raw_.get()));
  }
  any_stream(any_stream&&) = default;
  any_stream& operator=(any_stream&&) = delete;
  ~any_stream() = default;

  operator stream_ref() const noexcept { return ref_; }
  void synchronize() const { ref_.synchronize(); }

 private:
  raw_stream raw_;  // outlives the stream that vouches for it
  std::optional<stream> known_;
  stream_ref ref_ = stream_ref::legacy();
};

}  // namespace millpond::test
