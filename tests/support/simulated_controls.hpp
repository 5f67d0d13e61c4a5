#pragma once

#include "driver/driver.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// How a test steers and inspects the simulated device. A call is named as in `driver` and the
/// other facets: "create_page". The queries that take no lock are neither counted nor failed:
/// `device_count`, `current_device`, `properties` and the two of the hot path.
namespace millpond::detail::simulated {

struct failure {
  std::size_t nth = 1;         ///< Among the calls from now on that match.
  std::string call;            ///< Any call if empty.
  bool as_full = false;        ///< Only calls that can say "full" match, and they say so.
  bool skip_releases = false;  ///< Calls that destroy, free, release or unmap do not match.
  bool persists = false;       ///< Every later match fails too.
};

/// Makes a call throw `cuda_error` and do nothing. Replaces the plan before.
void plan_failure(failure plan);
/// Drops the plan, and returns the name of the first call that it failed, if any.
std::optional<std::string> end_failure();
/// The same name, with the plan left in force.
[[nodiscard]] std::optional<std::string> failed_call();

/// Since the process began: of one name, or of all.
[[nodiscard]] std::size_t call_count(std::string_view call = {});

struct live_objects {
  std::size_t streams = 0;  ///< Not the default ones.
  std::size_t events = 0;
  std::size_t pages = 0;  ///< Handles not yet released.
  std::size_t mappings = 0;
  std::size_t reservations = 0;
  std::size_t allocations = 0;
  std::size_t driver_pools = 0;
  std::size_t device_bytes = 0;

  friend bool operator==(live_objects const&, live_objects const&) = default;
};

/// Over all devices.
[[nodiscard]] live_objects count_live_objects();

/// Returns the size before. No other thread may be reading the device's properties.
std::size_t set_memory_size(int device, std::size_t bytes);
/// Whether the devices say that they reach pageable memory, as at first.
void set_reaches_pageable(bool reaches);
/// Whether a device has concurrent managed access, as at first.
void set_migrates(int device, bool migrates);
/// Lets the work so far on a stream finish, as if it were quick. False if a stall holds it.
bool finish_now(device_stream stream);

/// While it lasts, a call of the driver by this thread on any other stream is a fault, unless the
/// stream is then destroyed within the scope. A default stream means that of any device.
class stream_scope : non_copyable {
 public:
  explicit stream_scope(std::vector<cudaStream_t> allowed) noexcept;
  ~stream_scope();

  /// For the driver's observer. `call` is a literal.
  static void check_use(std::string_view call, cudaStream_t stream);
  static void note_end(cudaStream_t stream);

 private:
  std::vector<cudaStream_t> allowed_;
  std::vector<std::pair<std::string_view, cudaStream_t>> forbidden_uses_;
  stream_scope* outer_;
};

/// As `cudaDeviceReset`.
void reset_device(int device);
/// A sticky error, as after a kernel's bad access: every call on the device fails from now on,
/// even after a reset.
void break_device(int device);
/// As CUDA does while the process exits.
void shut_down();
/// From now on, faults wait for `take_faults` and do not go to the report handler.
void keep_faults();
/// Returns and forgets the faults so far.
[[nodiscard]] std::vector<std::string> take_faults();

}  // namespace millpond::detail::simulated
