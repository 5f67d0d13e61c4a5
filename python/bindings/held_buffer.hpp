#pragma once

#include "bindings/resource.hpp"
#include "bindings/stream.hpp"
#include "bindings/unordered_free.hpp"

#include <millpond/containers/detail/transfer.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/attempt.hpp>

#include <stdexcept>
#include <string>
#include <utility>

namespace millpond::python {

/// The bytes of a contiguous host object, which stay in place while this lives.
class host_bytes {
 public:
  host_bytes(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS | flags) != 0) {
      throw nb::python_error{};
    }
  }
  host_bytes(host_bytes const&) = delete;
  host_bytes& operator=(host_bytes const&) = delete;
  ~host_bytes() { PyBuffer_Release(&view_); }

  [[nodiscard]] void* data() const noexcept { return view_.buf; }
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(view_.len); }

 private:
  Py_buffer view_{};
};

/// `millpond.DeviceBuffer`. It never moves or shrinks, as other libraries may hold its address.
class held_buffer {
 public:
  held_buffer(std::size_t size, nb::handle stream, held_resource const* resource)
      : stream_{nb::borrow(stream)}, bytes_{without_gil([&, on = stream_in(stream)] {
          return resource != nullptr ? device_buffer{size, on, resource->for_device()}
                                     : device_buffer{size, on};
        })} {}
  held_buffer(held_buffer&&) noexcept = default;
  ~held_buffer() {
    released_gil const released;
    device_buffer dropped = std::move(bytes_);
    if (!is_shared_ || dropped.data() == nullptr) return;
    // A capture must see the free, so that its graph keeps the memory.
    bool is_capturing = false;
    detail::attempt([&] { is_capturing = dropped.source().queue().is_capturing(); });
    if (!is_capturing) free_behind_all_work(std::move(dropped));
  }

  /// Another library has its address, and may use it on any stream.
  void note_shared() const noexcept { is_shared_ = true; }

  [[nodiscard]] device_buffer const& bytes() const noexcept { return bytes_; }
  [[nodiscard]] detail::region all() const noexcept {
    return detail::region::of(bytes_.data(), bytes_.size());
  }
  [[nodiscard]] detail::work_queue const& queue() const noexcept { return bytes_.source().queue(); }
  [[nodiscard]] stream_like stream() const {
    if (!stream_.is_none()) return nb::borrow<stream_like>(stream_);
    return nb::borrow<stream_like>(nb::cast(held_stream{stream_ref::legacy()}));
  }

  void record_use(stream_ref user) const { bytes_.memory_resource().record_use(all().data, user); }
  void copy_from(host_bytes const& host) const {
    check_size(host);
    without_gil([&] { detail::upload(queue(), all(), host.data()); });
  }
  void copy_to(host_bytes const& host) const {
    check_size(host);
    download(host.data());
  }
  [[nodiscard]] nb::bytes to_bytes() const {
    nb::bytes result{static_cast<void const*>(nullptr), bytes_.size()};
    download(PyBytes_AsString(result.ptr()));
    return result;
  }

 private:
  void download(void* host) const {
    without_gil([&] { detail::download(queue(), host, all()); });
  }
  void check_size(host_bytes const& host) const {
    if (host.size() == bytes_.size()) return;
    throw std::invalid_argument{"the host object has " + std::to_string(host.size()) +
                                " bytes, and the buffer " + std::to_string(bytes_.size())};
  }

  nb::object stream_;
  device_buffer bytes_;
  mutable bool is_shared_ = false;
};

[[nodiscard]] inline held_buffer copy_of(held_buffer const& self) {
  held_resource const resource{self.bytes().memory_resource().share()};
  held_buffer made{self.bytes().size(), self.stream(), &resource};
  without_gil([&] {
    made.queue().follow(self.queue());
    detail::copy_async(made.queue(), made.all(), self.all());
    made.queue().hand_back(self.queue());
  });
  return made;
}

/// Adds the protocols through which other libraries use the memory.
void bind_sharing(nb::class_<held_buffer>& type);

}  // namespace millpond::python
