#include "core/immortal.hpp"
#include "driver/simulated/machine.hpp"
#include "support/backend.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/driver/device.hpp>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;
using detail::address_of;
using simulated::session;

simulated::simulated_stream& state_of(session const& device, stream_ref stream) {
  return device->stream({current_device(), stream.get()});
}

class simulated_graph final : public graph_state {
 public:
  explicit simulated_graph(std::shared_ptr<simulated::graph> recorded)
      : recorded_{std::move(recorded)} {}
  ~simulated_graph() override {
    session const device;
    recorded_.reset();
  }

  void launch(stream_ref stream) override {
    session const device;
    device->streams.launch(recorded_, state_of(device, stream));
  }

 private:
  std::shared_ptr<simulated::graph> recorded_;
};

class simulated_stall final : public stall_state {
 public:
  explicit simulated_stall(stream_ref stream) {
    session const device;
    held_->at = device->streams.submit(state_of(device, stream), {.name = "stall"});
    device->queue.hold(held_);
  }

  void release() override {
    session const device;
    held_->released = true;
  }
  [[nodiscard]] bool was_forced() const override {
    session const device;
    return held_->forced;
  }

 private:
  std::shared_ptr<simulated::stall> held_ = std::make_shared<simulated::stall>();
};

/// None of this counts as a call of the driver, so a planned failure hits only the library.
class simulated_program final : public backend {
 public:
  simulated_program() { simulated::keep_faults(); }

  raw_stream make_raw_stream(bool blocking) override {
    auto* const handle = session()->create_stream(current_device(), blocking);
    return {handle, [](cudaStream_t dead) { session()->destroy_stream(dead); }};
  }

  void write(stream_ref stream, void* block, std::size_t bytes, std::uint8_t value) override {
    session const device;
    auto const effect = [=, &memory = device->bytes] {
      memory.paint(address_of(block), std::byte{value}, bytes);
    };
    device->streams.submit(state_of(device, stream),
                           {"write", {{address_of(block), bytes, true}}, effect});
  }

  void check(stream_ref stream, void const* block, std::size_t bytes, std::uint8_t value) override {
    session const device;
    auto const effect = [=, &machine = *device] {
      if (!machine.bytes.all_equal(address_of(block), std::byte{value}, bytes)) {
        machine.faults.add(describe_failed_check(block, bytes, value));
      }
    };
    device->streams.submit(state_of(device, stream),
                           {"check", {{address_of(block), bytes, false}}, effect});
  }

  void order_after(stream_ref later, stream_ref earlier) override {
    session const device;
    simulated::simulated_stream& first = state_of(device, earlier);
    simulated::simulated_event event{.live = true, .device = first.device};
    device->streams.record(event, first);
    device->streams.wait(state_of(device, later), event);
  }

  void finish_all_work() override {
    session const device;
    device->finish(device->queue.queued());
    device->streams.refuse_captures();
  }

  void reset_device() override { simulated::reset_device(current_device()); }
  void cause_sticky_error() override { simulated::break_device(current_device()); }

  std::shared_ptr<stall_state> stall(stream_ref stream) override {
    return std::make_shared<simulated_stall>(stream);
  }

  bool can_finish(stream_ref stream) override {
    session const device;
    return !device->queue.is_stalled(device->streams.work_of(state_of(device, stream)));
  }

  void begin_capture(stream_ref stream, capture_mode /*mode*/) override {
    session const device;
    device->streams.begin_capture(state_of(device, stream));
  }

  graph end_capture(stream_ref stream) override {
    session const device;
    return std::make_shared<simulated_graph>(device->streams.end_capture(state_of(device, stream)));
  }

  std::vector<std::string> take_faults() override { return simulated::take_faults(); }
};

}  // namespace

backend& simulated_backend() { return detail::immortal<simulated_program>(); }

}  // namespace millpond::test
