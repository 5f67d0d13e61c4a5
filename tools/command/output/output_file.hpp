#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace millpond::command {

/// A file that takes its name only once it is whole, so that a failure or a signal leaves the old
/// one as it was, and nothing else. "-" is standard output. Each call throws `std::system_error` if
/// it fails.
class output_file {
 public:
  explicit output_file(std::string path);
  output_file(output_file const&) = delete;
  output_file& operator=(output_file const&) = delete;
  ~output_file();

  void write(std::string_view text);
  void finish();

 private:
  void require(bool succeeded) const;

  std::string path_;
  std::string draft_;  // empty when writing in place, as to a pipe
  std::FILE* file_ = stdout;
};

}  // namespace millpond::command
