#include "command/output/output_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

namespace millpond::command {

output_file::output_file(std::string path) : path_{std::move(path)} {
  if (path_ == "-") return;
  // Through a link, the file that it names is replaced.
  if (std::filesystem::is_regular_file(path_)) path_ = std::filesystem::canonical(path_);
  auto const status = std::filesystem::symlink_status(path_);
  if (!exists(status) || is_regular_file(status))
    draft_ = path_ + "." + std::to_string(getpid()) + ".part";
  file_ = std::fopen((draft_.empty() ? path_ : draft_).c_str(), "wbe");
  require(file_ != nullptr);
}

output_file::~output_file() {
  if (file_ != stdout) std::fclose(file_);
  if (!draft_.empty()) std::remove(draft_.c_str());
}

void output_file::write(std::string_view text) {
  require(std::fwrite(text.data(), 1, text.size(), file_) == text.size());
}

void output_file::finish() {
  require(std::fflush(file_) == 0);
  if (!draft_.empty()) require(std::rename(draft_.c_str(), path_.c_str()) == 0);
  draft_.clear();
}

void output_file::require(bool succeeded) const {
  if (!succeeded)
    throw std::system_error{errno, std::generic_category(),
                            "cannot write " + (path_ == "-" ? "standard output" : path_)};
}

}  // namespace millpond::command
