#include "ordering/spoil_capture.hpp"

#include "ordering/identity.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/report.hpp>

namespace millpond::detail {
namespace {

bool spoil(device_stream stream) {
  driver& device = active_driver();
  if (device.capture_of(stream).status != capture_status::active) return true;
  attempt([&] { static_cast<void>(device.is_idle(stream)); });  // which a capture forbids
  if (device.capture_of(stream).status == capture_status::active) return false;
  send_report({report_kind::failed_call,
               "a free could not tie its block to the graph being captured, as the host is out of "
               "memory or CUDA has failed: the capture will end with an error"});
  return true;
}

}  // namespace

bool spoil_capture(stream_ref stream, int home_device) noexcept {
  bool is_safe = stream.is_none();
  if (is_safe) return true;
  attempt([&] {
    is_safe = spoil(locate_for_caller(stream)) &&
              (home_device == any_device || spoil(locate(stream, home_device)));
  });
  return is_safe;
}

}  // namespace millpond::detail
