#pragma once

#include <millpond/core/report.hpp>
#include <millpond/core/stream_ref.hpp>
#include <millpond/driver/device.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

/// What a test does to the device as a program would, the same on the GPU and the simulated device.
/// Every test ends by finishing all work, and fails on any fault or report that it did not take.
namespace millpond::test {

/// A stream that millpond does not know to be alive. Reset it to destroy it.
using raw_stream = std::shared_ptr<CUstream_st>;
[[nodiscard]] raw_stream make_raw_stream(bool blocking = false);

/// A kernel that sets every byte.
void write(stream_ref stream, void* block, std::size_t bytes, std::uint8_t value);
/// A kernel that reads every byte, and counts a fault if one differs.
void check(stream_ref stream, void const* block, std::size_t bytes, std::uint8_t value);
/// Makes the later work of `later` wait for the work so far on `earlier`. Forks and joins captures.
void order_after(stream_ref later, stream_ref earlier);
/// Waits on the host for all work on every device.
void finish_all_work();

/// `cudaDeviceReset`. No raw stream, stall or graph may be left. Failed checks are forgotten.
void reset_device();
/// A kernel's illegal access, after which nothing here works.
void cause_sticky_error();

/// Holds a stream's later work until released or destroyed. A host wait for that work releases it
/// (on the GPU, after two seconds), and `was_forced` then tells.
class stall {
 public:
  explicit stall(stream_ref stream);
  stall(stall const&) = delete;
  stall& operator=(stall const&) = delete;
  ~stall();

  void release();
  [[nodiscard]] bool was_forced() const;

 private:
  std::shared_ptr<struct stall_state> state_;
};

/// Whether the work so far on a stream can finish while the stalls in force hold.
[[nodiscard]] bool can_finish(stream_ref stream);

/// An executable graph. With its last copy it is destroyed, and launches under way go on.
/// `finish_all_work` also waits until CUDA has released the graphs that are gone.
struct graph_state;
using graph = std::shared_ptr<graph_state>;

/// As `cudaStreamCaptureMode`, from the strictest. The simulated device treats them alike.
enum class capture_mode : std::uint8_t { global, this_thread, relaxed };

void begin_capture(stream_ref stream, capture_mode mode = capture_mode::global);
/// Lets the calling thread use all of this while another thread captures.
void ignore_other_threads_captures();
/// Throws `cuda_error` if the capture was invalidated.
[[nodiscard]] graph end_capture(stream_ref stream);
/// The same, but it makes no executable, which takes longer than a short capture.
void discard_capture(stream_ref stream);
void launch(graph const& executable, stream_ref stream);
/// Waits until CUDA has released the graphs that are gone, whose launches must have finished.
/// Unlike `finish_all_work`, it is safe beside a capture.
void wait_for_released_graphs();

/// Finishes all work, then returns and forgets the failed `check`s and, on the simulated device,
/// each pair of uses of a byte that nothing orders and each use of a dead handle or address.
[[nodiscard]] std::vector<std::string> take_faults();

struct kept_report {
  report_kind kind;
  std::string message;
};
/// Returns and forgets what the report handler has been sent.
[[nodiscard]] std::vector<kept_report> take_reports();

}  // namespace millpond::test

#define MILLPOND_SKIP_UNLESS_SIMULATED() \
  if (!::millpond::device_is_simulated()) GTEST_SKIP() << "needs the simulated device"
#define MILLPOND_SKIP_UNLESS_GPU() \
  if (::millpond::device_is_simulated()) GTEST_SKIP() << "needs a GPU"
