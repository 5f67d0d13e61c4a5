#include "support/test_device.hpp"

#include "core/immortal.hpp"
#include "support/backend.hpp"

#include <millpond/driver/device.hpp>

#include <absl/strings/str_format.h>

#include <mutex>
#include <utility>

namespace millpond::test {
namespace {

backend& device() { return device_is_simulated() ? simulated_backend() : gpu_backend(); }

struct report_list {
  std::mutex mutex;
  std::vector<kept_report> reports;
};

}  // namespace

void prepare_device() { device(); }

raw_stream make_raw_stream(bool blocking) { return device().make_raw_stream(blocking); }

void write(stream_ref stream, void* block, std::size_t bytes, std::uint8_t value) {
  if (bytes != 0) device().write(stream, block, bytes, value);
}

void check(stream_ref stream, void const* block, std::size_t bytes, std::uint8_t value) {
  if (bytes != 0) device().check(stream, block, bytes, value);
}

std::string describe_failed_check(void const* block, std::size_t bytes, std::uint8_t value) {
  return absl::StrFormat("the %d bytes at %p are not all %d", bytes, block, value);
}

void order_after(stream_ref later, stream_ref earlier) { device().order_after(later, earlier); }
void finish_all_work() { device().finish_all_work(); }
void reset_device() { device().reset_device(); }
void cause_sticky_error() { device().cause_sticky_error(); }

stall::stall(stream_ref stream) : state_{device().stall(stream)} {}
stall::~stall() { release(); }
void stall::release() { state_->release(); }
bool stall::was_forced() const { return state_->was_forced(); }

bool can_finish(stream_ref stream) { return device().can_finish(stream); }

void begin_capture(stream_ref stream, capture_mode mode) { device().begin_capture(stream, mode); }
void ignore_other_threads_captures() { device().ignore_other_threads_captures(); }
graph end_capture(stream_ref stream) { return device().end_capture(stream); }
void discard_capture(stream_ref stream) { device().discard_capture(stream); }
void launch(graph const& executable, stream_ref stream) { executable->launch(stream); }
void wait_for_released_graphs() { device().wait_for_released_graphs(); }

std::vector<std::string> take_faults() {
  finish_all_work();
  return device().take_faults();
}

void keep_reports() {
  set_report_handler([](report const& fault) {
    auto& kept = detail::immortal<report_list>();
    std::scoped_lock const lock{kept.mutex};
    kept.reports.push_back({fault.kind, std::string{fault.message}});
  });
}

std::vector<kept_report> take_reports() {
  auto& kept = detail::immortal<report_list>();
  std::scoped_lock const lock{kept.mutex};
  return std::exchange(kept.reports, {});
}

}  // namespace millpond::test
