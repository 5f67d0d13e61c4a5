#include "bindings/free_queue.hpp"

#include "ordering/captures.hpp"

#include <utility>

namespace millpond::python {

free_queue::free_queue(int device)
    : device_{device}, stream_{{.flags = stream_flags::non_blocking, .device = device}} {}

void free_queue::add(pending_free free) {
  {
    std::scoped_lock const lock{mutex_};
    pending_.push_back(std::move(free));
  }
  flush();
}

void free_queue::flush() {
  std::list<pending_free> fenced;
  std::unique_lock lock{mutex_};
  if (pending_.empty() || detail::is_capture_known(device_)) return;
  detail::fence latest = detail::fence::after_device(device_);
  latest.wait_on({device_, stream_.get()});
  detail::fence const oldest =
      std::exchange(recent_.at(fences_++ % recent_.size()), std::move(latest));
  fenced.swap(pending_);
  lock.unlock();
  for (pending_free const& free : fenced) free(stream_);
  oldest.wait_on_host();
}

}  // namespace millpond::python
