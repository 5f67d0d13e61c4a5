#pragma once

#include "bindings/stream.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstddef>

namespace millpond::python {

/// The result of a call to Python's own API, which on a hot path costs less than nanobind's.
[[nodiscard]] inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

/// Our `Stream` for each of CuPy's, which keeps that alive. The GIL guards it.
class cupy_streams {
 public:
  explicit cupy_streams(nb::object glue);

  /// The calling thread's.
  [[nodiscard]] nb::object current(int device);

  [[nodiscard]] static stream_ref ref_of(nb::handle ours) noexcept {
    return nb::inst_ptr<held_stream>(ours)->ref();
  }
  [[nodiscard]] static bool may_dangle(nb::handle ours) noexcept {
    return nb::inst_ptr<held_stream>(ours)->may_dangle();
  }

 private:
  static constexpr std::size_t least_sweep = 8;

  [[nodiscard]] nb::object adopt(nb::object const& theirs);
  void sweep();

  nb::object glue_;
  nb::object get_current_;
  absl::flat_hash_map<PyObject*, nb::object> adopted_;
  std::size_t sweep_at_ = least_sweep;
};

}  // namespace millpond::python
