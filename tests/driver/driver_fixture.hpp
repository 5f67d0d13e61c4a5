#pragma once

#include "driver/driver.hpp"
#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

namespace millpond::test {

/// Waits for device 0, which must not return while `held` holds.
inline void expect_device_wait_to_outlast(stall& held) {
  std::atomic<bool> released{false};
  std::jthread timer;
  // A GPU would force the stall only after seconds.
  if (!device_is_simulated()) {
    timer = std::jthread{[&] {
      std::this_thread::sleep_for(std::chrono::milliseconds{30});
      released = true;
      held.release();
    }};
  }
  detail::active_driver().wait_for_device(0);
  EXPECT_TRUE(released || held.was_forced());
}

/// The driver's objects with owners, on device 0.
class driver_fixture : public testing::Test {
 protected:
  using event = std::shared_ptr<detail::driver_event>;

  [[nodiscard]] static detail::device_stream on(stream_ref stream) { return {0, stream.get()}; }
  [[nodiscard]] static detail::device_stream on(raw_stream const& stream) {
    return {0, stream.get()};
  }

  [[nodiscard]] raw_stream make_stream(bool blocking = false) {
    return {driver.create_stream(0, blocking, 0),
            [this](cudaStream_t dead) { driver.destroy_stream({0, dead}); }};
  }

  [[nodiscard]] event make_event() {
    return {driver.create_event(0),
            [this](detail::event_handle dead) { driver.destroy_event(0, dead); }};
  }

  [[nodiscard]] event recorded_on(stream_ref stream) {
    event made = make_event();
    driver.record(made.get(), on(stream));
    return made;
  }

  [[nodiscard]] std::shared_ptr<void> make_block(std::size_t bytes) {
    return {driver.allocate(0, bytes), [this](void* block) {
              finish_all_work();
              driver.free(0, block);
            }};
  }

  /// Whether a stream that waits for `fence` is held by a stall.
  [[nodiscard]] bool is_behind_stall(event const& fence) {
    driver.wait_on_stream(on(observer_), fence.get());
    return !can_finish(observer_.get());
  }

  [[nodiscard]] detail::capture_status status_of(stream_ref stream) {
    return driver.capture_of(on(stream)).status;
  }

  detail::driver& driver = detail::active_driver();

 private:
  raw_stream observer_ = make_raw_stream();
};

}  // namespace millpond::test
