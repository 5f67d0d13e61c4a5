#pragma once

#include <millpond/millpond.h>

#include <stdexcept>
#include <string>

namespace millpond::detail {

/// What becomes `MILLPOND_ERROR_BAD_FREE`.
class bad_free : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Keeps the message of the exception being handled for `millpond_last_error`.
[[nodiscard]] millpond_status status_of_current_exception() noexcept;

/// The body of a C function.
template <class Work>
[[nodiscard]] millpond_status status_of(Work work) noexcept {
  try {
    work();
    return MILLPOND_SUCCESS;
  } catch (...) {
    return status_of_current_exception();
  }
}

/// Throws `std::invalid_argument` if the argument called `name` is null.
template <class T>
T* required(T* argument, char const* name) {
  if (argument == nullptr) throw std::invalid_argument{std::string{name} + " is a null pointer"};
  return argument;
}

/// Where a call puts its result, which is empty until it has succeeded.
template <class T>
T& result_in(T* argument, char const* name) {
  return *required(argument, name) = T{};
}

}  // namespace millpond::detail
