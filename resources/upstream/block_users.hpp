#pragma once

#include "ordering/fence.hpp"
#include "ordering/graph_hold.hpp"
#include "ordering/stream_state.hpp"

#include <millpond/core/stream_ref.hpp>

#include <cstdint>
#include <memory>
#include <vector>

namespace millpond::detail {

/// What must end before one block of an upstream goes back, beside the work of the stream that
/// frees it.
struct block_users {
  std::vector<graph_hold_ptr> graphs;
  std::vector<fence> fences;
  // These are fenced at the free.
  std::vector<std::shared_ptr<stream_state>> streams;
  std::vector<int> legacy_streams;  ///< By device.
  /// A bit for each device with work that only a fence on the whole of it covers.
  std::uint64_t unfenced_devices = 0;

  void mark_unfenced(int device) noexcept { unfenced_devices |= std::uint64_t{1} << device; }
  /// Adds the graph that `stream` is capturing. False if there is none.
  bool add_graph_of(device_stream stream);
  /// As `record_use` promises.
  void add(stream_ref stream, int device);
  void add(block_users const& others);
  /// Replaces each stream by a fence after its work so far.
  void fence_streams();
  /// A graph that can still run, or null.
  [[nodiscard]] graph_hold_ptr live_graph() const;
};

/// The stream with its device. A default stream is the current device's.
[[nodiscard]] device_stream locate_for_caller(stream_ref stream);

}  // namespace millpond::detail
