#pragma once

#include "driver/simulated/address_space.hpp"
#include "driver/simulated/schedule.hpp"
#include "driver/simulated/use_history.hpp"

#include <functional>
#include <vector>

namespace millpond::detail::simulated {

struct touch {
  address begin;
  std::size_t bytes;
  bool writes;
};

/// A copy, a fill or a stand-in for a kernel.
struct work {
  char const* name;
  std::vector<touch> touches;
  /// Runs under the machine's lock, when the host waits for it: for a graph, once per launch.
  std::function<void()> effect;
  /// A copy between devices needs no peer access.
  bool crosses_devices = false;
};

/// Queues work, after checking each byte that it touches.
class executor {
 public:
  executor(address_space& addresses, schedule& queue, fault_list& faults)
      : addresses_{addresses}, queue_{queue}, faults_{faults} {}

  /// Work that touches a bad address is a fault, and has no effect.
  moment submit(work next, work_cursor& cursor, int device, stream_id stream);
  void forget(byte_range physical) { history_.forget(physical); }

 private:
  /// With no `accessor`, any device will do.
  [[nodiscard]] bool admit(touch const& touched, use const& next, clock const& behind,
                           std::optional<int> accessor);

  address_space& addresses_;
  schedule& queue_;
  fault_list& faults_;
  use_history history_;
};

}  // namespace millpond::detail::simulated
