#include "core/immortal.hpp"
#include "driver/driver.hpp"
#include "ordering/fence.hpp"
#include "ordering/identity.hpp"
#include "ordering/stream_state.hpp"
#include "ordering/synchronize_hook.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/user_layer.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/ordering/stream_pool.hpp>

#include <absl/cleanup/cleanup.h>

#include <map>
#include <mutex>
#include <stdexcept>

namespace millpond {
namespace {

using detail::active_driver;

struct service_streams {
  std::mutex mutex;
  std::map<std::pair<int, bool>, stream> by_device_and_use;
};

stream_ref service_stream_for(int device, bool stands_for_all) {
  if (device == any_device) device = active_driver().current_device();
  auto const make = [&] {
    stream made{{.flags = stream_flags::non_blocking, .device = device}};
    if (stands_for_all) *made.ref().known() = {0, device, made.get(), true};
    return made;
  };
  auto& streams = detail::immortal<service_streams>();
  std::scoped_lock const lock{streams.mutex};
  auto kept = streams.by_device_and_use.find({device, stands_for_all});
  if (kept == streams.by_device_and_use.end() || detail::stream_state::is_lost(kept->second)) {
    kept = streams.by_device_and_use.insert_or_assign({device, stands_for_all}, make()).first;
  }
  return kept->second;
}

detail::known_stream& create_stream(stream_options const& options, cudaStream_t& handle) {
  detail::driver& driver = active_driver();
  int const device = options.device ? *options.device : driver.current_device();
  handle = driver.create_stream(device, options.flags == stream_flags::blocking, options.priority);
  absl::Cleanup undo = [&] { detail::attempt([&] { driver.destroy_stream({device, handle}); }); };
  if (options.flags == stream_flags::blocking) detail::note_blocking_stream();
  // The driver's own id, so that calls made with the bare handle share memory with the others.
  detail::stream_id const id = driver.id_unless_capturing(handle);
  auto& state =
      detail::stream_state::make(id != 0 ? id : detail::fresh_stream_id(), {device, handle}, true);
  std::move(undo).Cancel();
  return state;
}

}  // namespace

void stream_ref::synchronize() const {
  if (is_none()) return;
  active_driver().synchronize(detail::locate(*this, active_driver().current_device()));
  detail::synchronize_hook::call_all();
}

stream::stream(stream_options const& options) : share_{stream_ref::legacy()} {
  cudaStream_t handle = nullptr;
  detail::known_stream& state = create_stream(options, handle);
  share_ = detail::stream_share{{handle, &state}};
}

stream stream::vouch_for(cudaStream_t handle) {
  if (handle == nullptr || stream_ref{handle}.is_per_thread()) {
    throw std::invalid_argument{"of the default streams, only cudaStreamLegacy can be vouched for"};
  }
  // Not the driver's id: the stream lives on after this object's last fence.
  auto& state = detail::stream_state::make(
      detail::fresh_stream_id(), detail::locate(handle, active_driver().current_device()), false);
  return stream{detail::stream_share{{handle, &state}}};
}

void detail::stream_share::add_owner(known_stream& stream) noexcept {
  stream_state::of(stream).add_owner();
}

void detail::stream_share::remove_owner(known_stream& stream) noexcept {
  stream_state::of(stream).remove_owner();
}

stream_ref detail::service_stream(int device) { return service_stream_for(device, false); }

stream_ref detail::all_streams(int device) { return service_stream_for(device, true); }

void detail::finish_service_work(stream_ref stream) {
  fence::after({stream.known()->device, stream.get()}).wait_on_host();
}

stream_pool::stream_pool(std::size_t size, stream_options const& options) {
  if (size == 0) throw std::invalid_argument{"a stream_pool needs at least one stream"};
  streams_.reserve(size);
  while (streams_.size() < size) streams_.emplace_back(options);
}

}  // namespace millpond
