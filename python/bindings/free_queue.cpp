#include "bindings/free_queue.hpp"

#include "ordering/captures.hpp"

#include <millpond/core/attempt.hpp>

#include <atomic>
#include <memory>
#include <utility>

namespace millpond::python {
namespace {

struct listed_queue {
  free_queue queue;
  listed_queue* next;
};

/// It only grows, and is never freed.
constinit std::atomic<listed_queue*> shared_queues{nullptr};

free_queue& shared_queue_of(int device) {
  static constinit std::mutex adding;
  std::scoped_lock const lock{adding};
  for (listed_queue* each = shared_queues; each != nullptr; each = each->next) {
    if (each->queue.device() == device) return each->queue;
  }
  shared_queues = new listed_queue{free_queue{device}, shared_queues};
  return shared_queues.load()->queue;
}

}  // namespace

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

void free_behind_all_work(device_buffer bytes) noexcept {
  if (bytes.data() == nullptr) return;
  bytes.set_stream(stream_ref::legacy());  // in case the rest fails
  detail::attempt({.report = "freeing a shared buffer"}, [&] {
    free_queue& queue = shared_queue_of(bytes.source().queue().device());
    queue.add([owned = std::make_shared<device_buffer>(std::move(bytes))](stream_ref stream) {
      owned->set_stream(stream);
      owned->reset();
    });
  });
}

void flush_free_queues() {
  for (listed_queue* each = shared_queues; each != nullptr; each = each->next) each->queue.flush();
}

}  // namespace millpond::python
