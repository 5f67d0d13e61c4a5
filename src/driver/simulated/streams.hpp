#pragma once

#include "driver/driver.hpp"
#include "driver/simulated/executor.hpp"
#include "driver/simulated/graph.hpp"
#include "driver/simulated/handles.hpp"
#include "driver/simulated/schedule.hpp"

#include <atomic>
#include <memory>
#include <vector>

namespace millpond::detail::simulated {

struct simulated_stream;

struct capture_state {
  capture_id id;
  std::shared_ptr<graph> recorded;         ///< Null once the capture has ended.
  std::vector<simulated_stream*> members;  ///< The first began it.
  bool invalidated = false;
};

struct simulated_stream {
  // The hot path reads these two with no lock.
  std::atomic<stream_id> id{0};  ///< Zero once destroyed.
  std::atomic<int> captures{0};  ///< Its own; or, of the legacy stream, those that block it.

  int device = 0;
  bool blocking = false;
  bool is_per_thread = false;
  work_cursor cursor;
  std::shared_ptr<capture_state> capture;
  std::uint32_t branch = 0;
};

struct simulated_event {
  bool live = false;
  int device = 0;
  clock behind;
  std::shared_ptr<capture_state> capture;  ///< If it was last recorded in one, at `mark`.
  std::uint32_t mark = 0;
};

/// CUDA's rules of order between streams, events and captures.
class stream_set {
 public:
  stream_set(int devices, executor& runner, schedule& queue);

  [[nodiscard]] simulated_stream& create(int device, bool blocking);
  void destroy(simulated_stream& stream);
  /// Ends the device's work and captures. Returns how many streams it destroyed: all but the
  /// default.
  std::size_t reset(int device);
  /// Makes the hot path take a closer look at each of the device's streams.
  void fail_quick_queries(int device);
  [[nodiscard]] simulated_stream& legacy(int device) noexcept { return devices_[device].legacy; }

  /// Returns where the work stands, unless it was captured.
  moment submit(simulated_stream& stream, work next);
  void record(simulated_event& event, simulated_stream& stream);
  void wait(simulated_stream& stream, simulated_event const& event);

  /// What the next work of a stream that is not capturing will come after.
  [[nodiscard]] clock position_of(simulated_stream& stream);
  /// What a host wait for one of these would wait for. They fail where a capture forbids that.
  [[nodiscard]] clock work_of(simulated_stream& stream);
  [[nodiscard]] static clock const& work_of(simulated_event const& event);
  [[nodiscard]] clock work_of(int device) const { return devices_[device].all_work; }
  void finish(clock const& pending);
  /// As a wait for whole devices must: invalidates every capture, and fails if there was one.
  void refuse_captures();

  void begin_capture(simulated_stream& stream);
  [[nodiscard]] std::shared_ptr<graph> end_capture(simulated_stream& stream);
  void launch(std::shared_ptr<graph> launched, simulated_stream& stream);
  [[nodiscard]] static capture_info capture_of(simulated_stream const& stream);
  /// Fails unless the stream's capture is active.
  [[nodiscard]] static graph& graph_of(simulated_stream const& stream);
  /// The callbacks of the graphs that have gone since the last call.
  [[nodiscard]] std::vector<release_callback> take_released() {
    return std::exchange(released_, {});
  }

 private:
  struct device_state {
    simulated_stream legacy;
    clock blocking_work;  // of destroyed streams too
    clock all_work;
  };
  struct pending_launch {
    moment end;
    std::shared_ptr<graph> launched;
  };

  [[nodiscard]] bool is_legacy(simulated_stream const& stream) {
    return &stream == &legacy(stream.device);
  }
  /// Puts a stream behind the work that it takes turns with, before something is queued on it.
  void take_turn(simulated_stream& stream);
  /// Notes what was queued on a stream for those that take turns with it.
  void publish(simulated_stream const& stream);
  void refuse_if_blocked(simulated_stream const& stream);

  void join(simulated_stream& stream, std::shared_ptr<capture_state> const& capture);
  void leave(simulated_stream& stream);
  std::shared_ptr<graph> close(capture_state& capture);
  void wait_in_capture(simulated_stream& stream, simulated_event const& event);

  executor& runner_;
  schedule& queue_;
  std::vector<device_state> devices_;
  handle_table<simulated_stream> streams_;
  stream_id last_stream_ = 0;
  capture_id last_capture_ = 0;
  std::vector<std::shared_ptr<capture_state>> captures_;
  std::vector<release_callback> released_;
  std::vector<pending_launch> launches_;
};

}  // namespace millpond::detail::simulated
