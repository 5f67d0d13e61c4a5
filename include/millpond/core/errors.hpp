#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <concepts>
#include <cstddef>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace millpond {

/// What was known when a request failed. A layer leaves out what it does not know.
struct shortage {
  std::string stack{};  ///< As a stack description, from the outermost layer that the error passed.
  std::size_t requested = 0;                 ///< In bytes, as are the rest.
  std::optional<std::size_t> live{};         ///< Requested and not yet freed.
  std::optional<std::size_t> reserved{};     ///< Taken from upstream.
  std::optional<std::size_t> cap{};          ///< The limit that the request met.
  std::optional<std::size_t> device_free{};  ///< By the driver's count.
  std::string cause{};                       ///< Anything that the figures do not show.
};

/// A request could not be served, even after the layers gave back what was idle. Nothing is lost.
class out_of_memory : public std::bad_alloc {
 public:
  /// A resource of your own throws this when it is full.
  explicit out_of_memory(shortage facts);
  /// With only a cause.
  template <std::convertible_to<std::string_view> Text>
  explicit out_of_memory(Text const& cause)
      : out_of_memory{shortage{.cause = std::string{std::string_view{cause}}}} {}

  /// The stack, the request and the figures: as text, and as data.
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
  /// `code` is a `CUresult`.
  cuda_error(int code, std::string const& message) : std::runtime_error{message}, code_{code} {}

  /// The driver's `CUresult`.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

}  // namespace millpond

#endif
