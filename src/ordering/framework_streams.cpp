#include "ordering/identity.hpp"
#include "ordering/stream_state.hpp"

#include <millpond/ordering/framework_streams.hpp>

namespace millpond::detail {

framework_streams::~framework_streams() {
  for (auto const& each : by_handle_and_device_) {
    if (each.second.state) stream_state::of(*each.second.state).remove_owner();
  }
}

framework_streams::found framework_streams::find(stream_ref stream, int device) {
  driver& cuda = active_driver();
  void const* handle = stream.get();
  stream_id id = legacy_stream_id(device);
  bool may_be_capturing = false;
  if (stream.is_per_thread()) {
    handle = __builtin_thread_pointer();  // which, like a handle, passes to a later thread
    id = per_thread_stream_id(device);
    may_be_capturing = cuda.may_be_capturing(stream.get());
  } else if (!stream.is_legacy()) {
    id = cuda.id_unless_capturing(stream.get());
    may_be_capturing = id == 0;
  }

  std::scoped_lock const lock{mutex_};
  entry& known = by_handle_and_device_[{handle, device}];
  if (!known.state || (id != 0 && id != known.cuda_id)) {
    stream_state& fresh = stream_state::make(fresh_stream_id(), locate(stream, device), false);
    fresh.keeps_frees = true;
    fresh.add_owner();
    if (known.state) stream_state::of(*known.state).remove_owner();
    known = {id, fresh.watch()};
  }
  return {framework_stream{known.state}, may_be_capturing};
}

}  // namespace millpond::detail
