#include "ordering/identity.hpp"

#include "ordering/stream_state.hpp"

#include <millpond/core/attempt.hpp>

#include <atomic>

namespace millpond::detail {
namespace {

/// Each fresh id leaves room after it for one id on each device.
constexpr stream_id id_step = 1024;

}  // namespace

stream_id fresh_stream_id() noexcept {
  static std::atomic<stream_id> next{no_stream_id + id_step};
  // The odd step spreads the ids over tables that their low bits index.
  return next.fetch_add(id_step + 1, std::memory_order_relaxed);
}

device_stream locate(stream_ref stream, int default_device) {
  stream_state::refuse_if_lost(stream);
  if (stream.known() != nullptr) return {stream.known()->device, stream.get()};
  if (stream.is_none() || stream.is_default()) return {default_device, stream.get()};
  return {active_driver().device_of(stream.get()), stream.get()};
}

bool stream_identifier::is_current() const noexcept {
  int current = -1;
  return attempt([&] { current = driver_->current_device(); }) && current == device_;
}

}  // namespace millpond::detail
