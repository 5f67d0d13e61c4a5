#pragma once

#include "bindings/gil.hpp"

#include <millpond/core/resource_ref.hpp>
#include <millpond/ordering/framework_streams.hpp>

#include <cstddef>
#include <map>
#include <optional>

namespace millpond::python {

/// The result of a call to Python's own API, which on a hot path costs less than nanobind's.
[[nodiscard]] inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

/// What CuPy's arrays share. The GIL guards it, and it is never destroyed.
class cupy_state {
 public:
  /// CuPy's part of one device's resource.
  struct account {
    std::size_t used = 0;
    std::size_t limit = 0;          ///< Zero for none.
    std::size_t reserved_seen = 0;  ///< Kept only under a limit.
  };

  /// The calling thread's current stream.
  struct current_stream {
    nb::object object;
    stream_ref handle;
  };

  explicit cupy_state(nb::object glue);

  /// Of the current device.
  [[nodiscard]] account& account_of(int device);
  [[nodiscard]] current_stream current(int device) const;
  /// Whether the handle is sure to be valid for as long as the object lives.
  [[nodiscard]] bool is_alive(current_stream const& stream) const;

  bool shares_between_streams = false;
  detail::framework_streams streams;

 private:
  nb::object glue_;
  nb::object get_current_;
  nb::object stream_type_;
  nb::str ptr_name_{"ptr"};
  nb::str foreign_name_{"_foreign_stream_ref"};
  stream_ref default_stream_;
  std::map<int, account> accounts_;
};

/// The memory of one array, which goes back to the stream that was current when it was made.
class cupy_block {
 public:
  /// Throws `out_of_memory`, also for CuPy's own limit.
  cupy_block(cupy_state& state, std::size_t size);
  cupy_block(cupy_block const&) = delete;
  cupy_block& operator=(cupy_block const&) = delete;
  ~cupy_block();

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] int device() const noexcept { return device_; }

 private:
  /// Without the GIL. `current` is the current stream, if CUDA may be asked about it.
  void deallocate(std::optional<stream_ref> current) noexcept;

  cupy_state* state_;
  int device_;
  cupy_state::account* account_;
  std::size_t size_;
  void* data_ = nullptr;
  detail::layer_share resource_;
  stream_ref stream_ = stream_ref::legacy();
  bool is_captured_ = false;
  std::optional<detail::framework_stream> keeper_;  // empty if streams share by fence
  nb::object stream_owner_;                         // then set, if it keeps the stream alive
};

}  // namespace millpond::python
