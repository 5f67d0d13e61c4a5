#pragma once

namespace millpond::detail {

[[noreturn]] void throw_no_such_device(int device, int count);

/// Throws `std::invalid_argument` unless `device` is one of `count`.
inline void check_device_number(int device, int count) {
  if (device < 0 || device >= count) [[unlikely]] {
    throw_no_such_device(device, count);
  }
}

}  // namespace millpond::detail
