#pragma once

#include "support/test_device.hpp"

namespace millpond::test {

struct graph_state {
  graph_state() = default;
  graph_state(graph_state const&) = delete;
  graph_state& operator=(graph_state const&) = delete;
  virtual ~graph_state() = default;

  virtual void launch(stream_ref stream) = 0;
};

struct stall_state {
  stall_state() = default;
  stall_state(stall_state const&) = delete;
  stall_state& operator=(stall_state const&) = delete;
  virtual ~stall_state() = default;

  virtual void release() = 0;
  [[nodiscard]] virtual bool was_forced() const = 0;
};

/// What test_device.hpp does, on one kind of device.
class backend {
 public:
  backend() = default;
  backend(backend const&) = delete;
  backend& operator=(backend const&) = delete;
  virtual ~backend() = default;

  virtual raw_stream make_raw_stream(bool blocking) = 0;
  virtual void write(stream_ref stream, void* block, std::size_t bytes, std::uint8_t value) = 0;
  virtual void check(stream_ref stream, void const* block, std::size_t bytes,
                     std::uint8_t value) = 0;
  virtual void order_after(stream_ref later, stream_ref earlier) = 0;
  virtual void finish_all_work() = 0;
  virtual void reset_device() = 0;
  virtual void cause_sticky_error() = 0;
  virtual std::shared_ptr<stall_state> stall(stream_ref stream) = 0;
  virtual bool can_finish(stream_ref stream) = 0;
  virtual void begin_capture(stream_ref stream, capture_mode mode) = 0;
  virtual void ignore_other_threads_captures() {}
  virtual graph end_capture(stream_ref stream) = 0;
  virtual void discard_capture(stream_ref stream) { end_capture(stream); }
  virtual void wait_for_released_graphs() {}
  virtual std::vector<std::string> take_faults() = 0;
};

[[nodiscard]] backend& gpu_backend();
[[nodiscard]] backend& simulated_backend();

/// Settles the device and makes it ready. On the GPU this must come before any stall or capture.
void prepare_device();
/// From now on, `take_reports` gets the reports.
void keep_reports();

[[nodiscard]] std::string describe_failed_check(void const* block, std::size_t bytes,
                                                std::uint8_t value);

}  // namespace millpond::test
