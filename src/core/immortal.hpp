#pragma once

namespace millpond::detail {

/// The process's one `T`, made on first use and never destroyed, so that it outlasts every static
/// and thread-local object of the program.
template <class T>
[[nodiscard]] T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace millpond::detail
