#pragma once

#include "ordering/fence.hpp"
#include "ordering/graph_hold.hpp"
#include "soak/page_budget.hpp"
#include "soak/soak.hpp"
#include "support/test_device.hpp"

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <shared_mutex>

namespace millpond::test {

/// Every byte of it is `value`, once the work queued for it has run.
struct marked_block {
  void* data;
  std::size_t bytes;
  std::uint8_t value;
};

/// What the soak's threads share.
class workplace {
 public:
  explicit workplace(resource_ref resource) : resource_{resource} {}

  /// Allocates and writes a block. Empty if the budget or the resource has no room.
  [[nodiscard]] std::optional<marked_block> make(stream_ref stream, std::size_t bytes);
  /// The same for the thread whose turn it is to capture.
  [[nodiscard]] std::optional<marked_block> make_in_capture(stream_ref stream, std::size_t bytes);
  /// Checks a block and frees it. It stays in the budget until `hold` is released.
  void drop(stream_ref stream, marked_block const& block, detail::graph_hold_ptr hold = nullptr);
  void record_use(marked_block const& block, stream_ref stream) {
    resource_.record_use(block.data, stream);
  }

  /// Passes a block to whichever thread next collects one.
  void post(stream_ref stream, marked_block const& block);
  [[nodiscard]] std::optional<marked_block> collect(stream_ref stream);

  /// The caller has `capture_turn`. Returns the graph's hold.
  [[nodiscard]] detail::graph_hold_ptr begin_known_capture(stream_ref stream);
  [[nodiscard]] graph end_known_capture(stream_ref stream);

  void note_error(char const* message);
  /// Once the threads have ended: frees what is posted.
  void clear();
  /// With nothing live, that must succeed. It also makes a pool drop the fences that have passed.
  void take_the_whole_cap();

  page_budget budget{soak_cap};
  std::mutex capture_turn;
  std::vector<std::string> errors;
  std::atomic<std::size_t> peak_live{0};
  std::atomic<std::size_t> blocks{0};
  std::atomic<std::size_t> streams{0};
  std::atomic<std::size_t> graphs{0};
  std::atomic<std::size_t> false_shortages{0};
  std::atomic<std::size_t> excused_shortages{0};

 private:
  struct outcome {
    void* data = nullptr;
    bool met_capture = false;
    std::string refusal;
  };

  [[nodiscard]] outcome try_allocate(stream_ref stream, std::size_t bytes);
  [[nodiscard]] std::optional<marked_block> mark(stream_ref stream, void* data, std::size_t bytes);
  void count_live(std::size_t added, std::size_t removed);
  void forget_released_graphs();

  resource_ref resource_;
  /// A device fence ends a capture that begins at that moment, so none begins during a request.
  std::shared_mutex requests_;
  std::mutex gate_;  // keeps new requests from starving a capture that waits to begin
  std::atomic<bool> is_capturing_{false};
  std::mutex mutex_;
  std::size_t live_ = 0;
  std::deque<std::pair<marked_block, detail::fence>> posted_;
  std::vector<std::pair<marked_block, detail::graph_hold_ptr>> in_graphs_;
};

}  // namespace millpond::test
