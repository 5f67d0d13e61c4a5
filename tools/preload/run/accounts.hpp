#pragma once

#include "core/address_table.hpp"
#include "core/spin_lock.hpp"
#include "preload/run/contexts.hpp"
#include "preload/run/place_layers.hpp"
#include "preload/run_folder.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

namespace millpond::run {

/// Each kind but the first labels its blocks in logs and reports.
enum class memory_kind : std::uint8_t {
  plain,
  pitched,
  array,
  stream_ordered,
  mapped,
  managed,
  pinned
};

struct request {
  int place = 0;
  memory_kind kind = memory_kind::plain;
  std::size_t bytes = 0;  ///< From 1 to `max_request`.
  std::size_t alignment = default_alignment;
  context_id context = 0;  ///< The one that it ends with, or zero.
  call_stack caller;
};

struct block_record : request {
  void* block = nullptr;  ///< Its address, or a handle where it has none.
  millpond::label label;
  std::uint64_t serial = 0;  ///< Rises with each allocation.
};

/// Every live block of the process, and those that were live at each place's peak. It passes each
/// call through the place's layers, with no lock held.
class accounts {
 public:
  /// Throws what `call` does, or `out_of_memory` at the limit.
  void* allocate(stream_ref stream, request const& wanted, real_call call);
  /// Makes `call` whether or not the block is known. Returns its record if it was.
  std::optional<block_record> deallocate(stream_ref stream, void* block, real_call call) noexcept;
  /// As `layer::grow`.
  void* grow(stream_ref stream, void* block, std::size_t new_bytes, real_call call);
  [[nodiscard]] std::optional<block_record> find(void* block) noexcept;

  /// The blocks of a context that has ended are no longer live, but they were never freed.
  void abandon(context_id ended);

  [[nodiscard]] std::size_t limited_bytes(int device);
  // These write the logs that the command reads.
  /// Of each peak that has risen since the last call.
  void save_peaks();
  void save_what_is_left();

 private:
  struct account {
    std::array<std::atomic<place_layers const*>, 2> layers{};  // outside the limit, and within it
    std::size_t live = 0;
    std::size_t managed = 0;
    std::size_t read_at = 0;  // the live bytes when the device was last asked
    std::size_t saved_peak = 0;
    std::uint64_t peak_serial = 0;
    std::vector<block_record> freed_since_peak;  // of the blocks that were live then
    std::vector<tracked_allocation> abandoned;
  };

  [[nodiscard]] place_layers const& layers_for(request const& wanted);
  void add(block_record record);
  [[nodiscard]] std::optional<block_record> take(void* block) noexcept;
  void note_failure(int place) noexcept;
  /// Empty if it has been taken before.
  [[nodiscard]] std::vector<tracked_allocation> take_live_at_peak(int place);

  std::mutex making_layers_;
  std::mutex saving_;
  detail::spin_lock lock_;
  detail::address_table<block_record> blocks_;
  std::uint64_t serial_ = 0;
  std::array<account, host_place + 1> accounts_;
};

[[nodiscard]] accounts& the_accounts();

}  // namespace millpond::run
