#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millpond::command {

/// Writes a message of Protocol Buffers, in the two wire types that pprof and Perfetto need.
class message {
 public:
  message& add(unsigned field, std::uint64_t number) {
    add_varint(field << 3U);
    add_varint(number);
    return *this;
  }
  message& add(unsigned field, std::string_view bytes) {
    add_varint(field << 3U | 2U);
    add_varint(bytes.size());
    bytes_ += bytes;
    return *this;
  }
  message& add(unsigned field, message const& inner) { return add(field, inner.bytes()); }

  [[nodiscard]] std::string_view bytes() const noexcept { return bytes_; }

 private:
  void add_varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
    bytes_ += static_cast<char>(number);
  }

  std::string bytes_;
};

}  // namespace millpond::command
