#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace millpond::test {

/// What a run counts, so that a test can show that each of them happened.
enum class event : std::uint8_t {
  operation,  ///< A call of the resource.
  free_on_another_stream,
  block_from_another_thread,
  use_from_another_device,
  stream_destroyed,
  record_use,
  trim,
  forked_capture,
  operation_beside_a_capture,
  capture_into_a_group,
  invalidated_capture,
  launch,
  graph_destroyed,
  refusal,
  cap_change,
  growth_in_place,
  growth_by_moving,
  page_move,
  stream_wait,
  device_wait,
  sleep,
  free_while_asleep,
  refused_wake,
};

/// Those before it are the choice of the program alone.
inline constexpr event first_up_to_the_resource = event::refusal;

inline constexpr std::array<std::string_view, 23> event_names{"operations",
                                                              "frees on another stream",
                                                              "blocks from another thread",
                                                              "uses from another device",
                                                              "streams destroyed",
                                                              "record_use",
                                                              "trims",
                                                              "forked captures",
                                                              "operations beside a capture",
                                                              "captures into a group",
                                                              "invalidated captures",
                                                              "launches",
                                                              "graphs destroyed",
                                                              "refusals",
                                                              "changes of cap",
                                                              "growths in place",
                                                              "growths by moving",
                                                              "page moves",
                                                              "waits between streams",
                                                              "waits for the device",
                                                              "sleeps",
                                                              "frees while asleep",
                                                              "refused wakes"};

struct event_counts : std::array<std::size_t, event_names.size()> {
  [[nodiscard]] std::size_t& of(event kind) { return (*this)[static_cast<std::size_t>(kind)]; }
  void add(event_counts const& more) {
    for (std::size_t index = 0; index < size(); ++index) (*this)[index] += more[index];
  }
};

}  // namespace millpond::test
