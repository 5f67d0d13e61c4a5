#pragma once

#include "support/own_streams.hpp"
#include "support/setting.hpp"
#include "support/stream_kinds.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace millpond::test {

/// A number of steps or streams, cut to `MILLPOND_STEADY_PERCENT` of itself.
[[nodiscard]] inline std::size_t scaled(std::size_t usual) {
  return std::max<std::size_t>(2, usual * setting("MILLPOND_STEADY_PERCENT", 100) / 100);
}

[[nodiscard]] inline std::vector<any_stream> make_streams(stream_kind const& kind,
                                                          std::size_t count) {
  std::vector<any_stream> streams;
  while (streams.size() < count) streams.emplace_back(kind);
  return streams;
}

/// A stack, with an exact count of what is live in it. The test fails if a request is refused, or
/// if any layer reserves more than 3 times the peak of that count plus 128 MiB. One thread at a
/// time may use it.
class steady_program {
 public:
  struct block {
    void* memory = nullptr;  ///< Null if it was refused.
    std::size_t bytes = 0;
    std::uint8_t value = 0;

    /// Kernels touch only the start, which keeps a step short.
    [[nodiscard]] std::size_t used_bytes() const { return std::min(bytes, 1_KiB); }
  };

  explicit steady_program(std::string_view stack)
      : stack_{confine_to_own_streams(make_resource(stack))} {}
  steady_program(steady_program const&) = delete;
  steady_program& operator=(steady_program const&) = delete;
  ~steady_program() { check_bound(); }

  /// Ends a step. False once the program has failed, lest it fill the device.
  [[nodiscard]] bool goes_on() {
    if (++steps_ % 32 == 0) check_bound();
    return !has_failed_;
  }

  [[nodiscard]] block allocate(stream_ref stream, std::size_t bytes) {
    try {
      block const made{stack_.allocate(stream, bytes), bytes, ++last_value_};
      live_ += bytes;
      peak_live_ = std::max(peak_live_, live_);
      return made;
    } catch (out_of_memory const& error) {
      if (!std::exchange(has_failed_, true))
        ADD_FAILURE() << "step " << steps_ << ": " << error.what();
      return {};
    }
  }

  /// Allocates and writes.
  [[nodiscard]] block produce(stream_ref stream, std::size_t bytes) {
    block const made = allocate(stream, bytes);
    write(stream, made.memory, made.used_bytes(), made.value);
    return made;
  }
  static void read(stream_ref stream, block const& used) {
    check(stream, used.memory, used.used_bytes(), used.value);
  }
  void record_use(block const& used, stream_ref stream) const {
    stack_.record_use(used.memory, stream);
  }
  void free(stream_ref stream, block const& freed) {
    stack_.deallocate(stream, freed.memory, freed.bytes);
    live_ -= freed.bytes;
  }
  /// Reads and frees.
  void consume(stream_ref stream, block const& used) {
    read(stream, used);
    free(stream, used);
  }
  void use_temporary(stream_ref stream, std::size_t bytes) {
    consume(stream, produce(stream, bytes));
  }
  void allocate_and_free(stream_ref stream, std::size_t bytes) {
    free(stream, allocate(stream, bytes));
  }

 private:
  static std::size_t peak_reserved(detail::layer& stack) {
    std::size_t most = stack.usage().peak_reserved;
    for (detail::layer* const below : stack.upstreams())
      most = std::max(most, peak_reserved(*below));
    return most;
  }

  void check_bound() {
    std::size_t const reserved = peak_reserved(*stack_.share());
    if (reserved <= (3 * peak_live_) + 128_MiB || std::exchange(has_failed_, true)) return;
    ADD_FAILURE() << format_bytes(reserved) << " reserved by step " << steps_ << ", with at most "
                  << format_bytes(peak_live_) << " live";
  }

  any_resource stack_;
  std::size_t live_ = 0;
  std::size_t peak_live_ = 0;
  std::size_t steps_ = 0;
  std::uint8_t last_value_ = 0;
  bool has_failed_ = false;
};

}  // namespace millpond::test
