#pragma once

#include "pools/engine/page_loan.hpp"
#include "pools/sleep/saved_copy.hpp"

#include <millpond/core/layer.hpp>
#include <millpond/core/tag.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace millpond::detail {

class pool_engine;

/// Takes the pages of one engine off the device, and puts new ones at their addresses.
class sleep_state : non_copyable {
 public:
  sleep_state(pool_engine& engine, memory_tag tag) noexcept : engine_{&engine}, tag_{tag} {}

  /// Neither holds while it is on its way.
  [[nodiscard]] bool is_awake() const noexcept { return phase_ == phase::awake; }
  [[nodiscard]] bool is_off_device() const noexcept { return phase_ == phase::asleep; }
  [[nodiscard]] std::size_t saved_bytes() const noexcept { return saved_.bytes(); }

  void refuse_unless_awake() const {
    if (!is_awake()) [[unlikely]] {
      refuse_request();
    }
  }

  /// Saves the blocks. The pages go when `change` is committed.
  void prepare_sleep(sleep_transaction& change);
  /// Restores the blocks, which may be used once `change` is committed. If it throws, it may be
  /// called again.
  void prepare_wake(sleep_transaction& change);
  /// After a trim of the engine: gives back the host memory that no sleeping block needs.
  void trim();

 private:
  enum class phase : std::uint8_t { awake, falling_asleep, asleep, waking };

  /// Returns false if the phase is not `from`.
  bool move(phase from, phase to) noexcept;
  void finish_sleep(bool is_committed) noexcept;
  void finish_wake(bool is_committed) noexcept;
  void restore();

  [[nodiscard]] std::string subject() const;
  [[noreturn]] void refuse_request() const;
  [[noreturn]] void throw_no_room_to_wake(std::size_t bytes) const;

  pool_engine* engine_;
  memory_tag tag_;
  std::mutex mutex_;  // keeps `trim` apart from a transaction
  std::atomic<phase> phase_{phase::awake};
  std::optional<page_loan> loan_;  // unless awake
  saved_copy saved_;
};

}  // namespace millpond::detail
