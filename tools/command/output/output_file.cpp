#include "command/output/output_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <utility>

namespace millpond::command {
namespace {

/// Signals to this thread wait until the scope ends.
class held_signals {
 public:
  held_signals() noexcept {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  held_signals(held_signals const&) = delete;
  held_signals& operator=(held_signals const&) = delete;
  ~held_signals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

output_file::output_file(std::string path) : path_{std::move(path)} {
  if (path_ == "-") return;
  // Through a link, the file that it names is replaced.
  if (std::filesystem::is_regular_file(path_)) path_ = std::filesystem::canonical(path_);
  auto const status = std::filesystem::symlink_status(path_);
  if (!exists(status) || is_regular_file(status))
    draft_ = path_ + "." + std::to_string(getpid()) + ".part";
  if (draft_.empty()) {
    file_ = std::fopen(path_.c_str(), "wbe");
  } else {
    // A file with no name goes with the process, however that ends.
    held_signals const held;
    file_ = std::fopen(draft_.c_str(), "wbe");
    if (file_ != nullptr) std::remove(draft_.c_str());
  }
  require(file_ != nullptr);
}

output_file::~output_file() {
  if (file_ != stdout) std::fclose(file_);
}

void output_file::write(std::string_view text) {
  require(std::fwrite(text.data(), 1, text.size(), file_) == text.size());
}

void output_file::finish() {
  require(std::fflush(file_) == 0);
  if (draft_.empty()) return;
  // It takes a copy to give the file a name again: NFS has no O_TMPFILE to link.
  held_signals const held;
  std::error_code error;
  std::filesystem::copy_file("/proc/self/fd/" + std::to_string(fileno(file_)), draft_, error);
  if (!error) std::filesystem::rename(draft_, path_, error);
  std::remove(draft_.c_str());
  if (error) throw std::system_error{error, "cannot write " + path_};
}

void output_file::require(bool succeeded) const {
  if (!succeeded)
    throw std::system_error{errno, std::generic_category(),
                            "cannot write " + (path_ == "-" ? "standard output" : path_)};
}

}  // namespace millpond::command
