#pragma once

#include "command/reader/utf16.hpp"

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace millpond::detail {

/// A window that slides over the bytes of a file, unpacked if it is gzipped.
class input {
 public:
  /// "-" is standard input.
  input(std::string const& path, std::size_t piece_bytes, std::function<void(double)> progress);

  [[nodiscard]] std::string_view window() const noexcept {
    return {buffer_.data() + begin_, buffer_.size() - begin_};
  }
  void consume(std::size_t bytes) noexcept { begin_ += bytes; }
  /// Lengthens the window, and may move it. False at the end of the file.
  bool extend();

 private:
  /// Fills `piece_`, and returns how much of it.
  std::size_t read_piece();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::size_t file_size_ = 0;  // zero for a pipe
  std::function<void(double)> progress_;
  std::vector<char> piece_;
  std::future<std::size_t> next_piece_;
  bool has_started_ = false;
  std::optional<utf16_decoder> decoder_;
  std::string buffer_;
  std::size_t begin_ = 0;
};

}  // namespace millpond::detail
