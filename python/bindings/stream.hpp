#pragma once

#include "bindings/gil.hpp"

#include <millpond/ordering/stream.hpp>

#include <cstdint>

namespace millpond::python {

// These arguments take any object, and are checked where an error can say what is wrong.
inline bool is_anything(PyObject* /*object*/) { return true; }

class stream_like : public nb::object {
  NB_OBJECT_DEFAULT(stream_like, object, "millpond._protocols.StreamLike", is_anything)
};

/// `millpond.Stream`: a stream, and the object of another library that owns it, if one does.
class held_stream {
 public:
  explicit held_stream(stream_ref stream, nb::object owner = {})
      : owner_{std::move(owner)}, share_{stream} {}
  held_stream(held_stream&&) noexcept = default;
  ~held_stream() {
    if (ref().known() != nullptr) drop_without_gil(share_);
  }

  [[nodiscard]] stream_ref ref() const noexcept { return share_.ref(); }

 private:
  nb::object owner_;
  detail::stream_share share_;
};

/// The stream of an object with `__cuda_stream__`, which must outlive the result. None and a null
/// handle are the legacy stream.
[[nodiscard]] stream_ref stream_in(nb::handle object);
[[nodiscard]] stream_ref stream_at(std::uintptr_t handle) noexcept;
[[nodiscard]] std::uintptr_t handle_of(stream_ref stream) noexcept;

}  // namespace millpond::python
