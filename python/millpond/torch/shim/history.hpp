#pragma once

#include "block.hpp"
#include "native_features.hpp"

#include <millpond/diagnostics/call_stack.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

/// What a row of a snapshot stands for. `_snapshot.py` has the same list.
enum class row_kind : std::uint8_t {
  alloc,
  free_requested,
  free_completed,
  oom,
  annotate,
  snapshot,
  live_block,
  idle_range,
};

using shared_text = std::shared_ptr<std::string const>;

struct snapshot_row {
  row_kind kind;
  c10::DeviceIndex device;
  void const* address = nullptr;
  std::size_t size = 0;  ///< For `oom`, the bytes that are free on the device.
  std::size_t requested = 0;
  cudaStream_t stream = nullptr;
  pool_id pool{};
  call_stack stack{};
  std::chrono::system_clock::time_point time{};
  shared_text user_metadata{};
  shared_text compile_context{};

  [[nodiscard]] static snapshot_row of(row_kind kind, block const& described) {
    allocation const& memory = described.memory;
    return {kind,
            memory.stream.device_index(),
            memory.data,
            memory.size,
            described.requested,
            memory.stream.stream(),
            described.owner,
            described.stack};
  }
};

/// The latest calls on each device, for `torch.cuda.memory._record_memory_history`.
class history {
 public:
  struct settings {
    bool is_on = false;
    torch_api::RecordContext stacks = torch_api::RecordContext::NEVER;
    std::size_t most_entries = 1;
    std::vector<std::string> skipped_actions;
  };

  static inline thread_local shared_text user_metadata;
  static inline thread_local std::vector<shared_text> compile_contexts;

  void configure(settings const& chosen, bool clears) {
    std::scoped_lock const lock{mutex_};
    most_entries_ = std::max<std::size_t>(chosen.most_entries, 1);
    skipped_.clear();
    for (auto const& [name, kind] : {std::pair{"alloc", row_kind::alloc},
                                     {"free_requested", row_kind::free_requested},
                                     {"free_completed", row_kind::free_completed},
                                     {"oom", row_kind::oom},
                                     {"annotate", row_kind::annotate},
                                     {"snapshot", row_kind::snapshot}}) {
      if (std::ranges::count(chosen.skipped_actions, name) != 0) skipped_.push_back(kind);
    }
    if (clears || !chosen.is_on) {
      for (auto& each : by_device_) each.clear();
    }
    stacks_ = chosen.stacks;
    is_on_ = chosen.is_on;
  }
  void choose_frames(call_stack::frames_of wanted) noexcept { frames_ = wanted; }
  [[nodiscard]] bool is_on() const noexcept { return is_on_.load(std::memory_order_relaxed); }

  void note_allocated(block& added) {
    added.stack = stack_if(torch_api::RecordContext::STATE);
    snapshot_row row = snapshot_row::of(row_kind::alloc, added);
    if (stacks_ < torch_api::RecordContext::ALLOC) row.stack = {};
    add(std::move(row));
  }

  /// The resource orders a block after its streams, so to PyTorch a free is complete at once.
  void note_freed(block const& freed) {
    snapshot_row row = snapshot_row::of(row_kind::free_requested, freed);
    if (stacks_ != torch_api::RecordContext::ALLOC) {
      row.stack = stack_if(torch_api::RecordContext::ALL);
    }
    add(std::move(row), true);
  }

  /// For the other kinds of entry.
  void note(snapshot_row row) {
    row.stack = stack_if(torch_api::RecordContext::ALLOC);
    add(std::move(row));
  }

  void copy_to(std::vector<snapshot_row>& rows) {
    std::scoped_lock const lock{mutex_};
    for (auto const& each : by_device_) rows.insert(rows.end(), each.begin(), each.end());
  }

 private:
  [[nodiscard]] call_stack stack_if(torch_api::RecordContext least) const noexcept {
    return stacks_ >= least ? call_stack::capture(frames_) : call_stack{};
  }

  void add(snapshot_row row, bool completes_too = false) {
    row.time = std::chrono::system_clock::now();
    if (!has_thread_ended()) {
      if (!row.user_metadata) row.user_metadata = user_metadata;
      if (!compile_contexts.empty()) row.compile_context = compile_contexts.back();
    }
    std::scoped_lock const lock{mutex_};
    append(row);
    row.kind = row_kind::free_completed;
    if (completes_too) append(row);
  }

  void append(snapshot_row const& row) {
    if (std::ranges::count(skipped_, row.kind) != 0) return;
    std::deque<snapshot_row>& rows = by_device_.at(static_cast<std::uint8_t>(row.device));
    rows.push_back(row);
    while (rows.size() > most_entries_) rows.pop_front();
  }

  /// A tensor can be dropped while the thread's storage is being destroyed.
  [[nodiscard]] static bool has_thread_ended() {
    return thread_end<history>::has_passed(
        [] { return std::pair{&user_metadata, &compile_contexts}; });
  }

  std::atomic<bool> is_on_{false};
  std::atomic<torch_api::RecordContext> stacks_{torch_api::RecordContext::NEVER};
  std::atomic<call_stack::frames_of> frames_{call_stack::frames_of::both};
  std::mutex mutex_;
  std::size_t most_entries_ = 1;
  std::vector<row_kind> skipped_;
  std::array<std::deque<snapshot_row>, C10_COMPILE_TIME_MAX_GPUS> by_device_;
};

}  // namespace millpond::torch_shim
