#pragma once

#include <cstddef>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>

namespace millpond {

/// What was known when a request failed. A layer leaves out what it does not know.
struct shortage {
  std::string stack;  ///< As a stack description, from the outermost layer that the error passed.
  std::size_t requested = 0;
  std::optional<std::size_t> live;
  std::optional<std::size_t> reserved;
  std::optional<std::size_t> cap;
  std::optional<std::size_t> device_free;
  std::string cause;  ///< Anything that the figures do not tell.
};

class out_of_memory : public std::bad_alloc {
 public:
  explicit out_of_memory(shortage facts);

  [[nodiscard]] char const* what() const noexcept override { return message_.c_str(); }
  [[nodiscard]] shortage const& facts() const noexcept { return facts_; }

  /// Called by each layer that the error passes on its way out.
  void set_stack(std::string stack);

 private:
  shortage facts_;
  std::string message_;
};

/// A CUDA call failed, or there is no device to call.
class cuda_error : public std::runtime_error {
 public:
  cuda_error(int code, std::string const& message) : std::runtime_error{message}, code_{code} {}

  /// The driver's `CUresult`.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

}  // namespace millpond
