#include "log/writer/destination.hpp"

#include "log/writer/log_names.hpp"
#include "log/writer/signals.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ostream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace millpond::detail {
namespace {

bool is_same_file(struct stat const& one, struct stat const& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/// As /dev/stdout is where a shell has sent it to a file.
bool is_standard_stream(struct stat const& file, int own_descriptor) {
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int descriptor) {
    struct stat stream{};
    return descriptor != own_descriptor && fstat(descriptor, &stream) == 0 &&
           is_same_file(file, stream);
  });
}

void close_descriptor(int& descriptor) noexcept {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

}  // namespace

destination::destination(std::filesystem::path const& file, int device, bool is_taken) {
  std::filesystem::path choice = file;
  bool skips = is_taken && std::filesystem::is_regular_file(file);
  for (int attempt = 1; std::exchange(skips, false) || !try_open(choice); ++attempt) {
    choice = name_beside(file, device, attempt);
  }
}

destination::~destination() {
  unmap();
  abandon();
}

bool destination::try_open(std::filesystem::path const& file) {
  file_ = file;
  for (;;) {
    absl::Cleanup give_up = [&] { close_descriptor(descriptor_); };
    descriptor_ = open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    struct stat opened{};
    if (descriptor_ < 0 || fstat(descriptor_, &opened) != 0) throw_unopened(file, errno);
    if (S_ISREG(opened.st_mode)) {
      if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
      // Until the lock was taken, another process could write the file or set it aside.
      struct stat named{};
      if (stat(file.c_str(), &named) != 0 || !is_same_file(opened, named)) return false;
      is_own_file_ = !is_standard_stream(named, descriptor_);
      if (named.st_size != 0 && is_own_file_) {
        set_aside(file);
        continue;
      }
    }
    std::move(give_up).Cancel();
    return true;
  }
}

void destination::map() noexcept {
  if (!is_own_file_) return;
  // The first descriptor cannot read: on a pipe, that would hide the end of its real reader.
  mapped_descriptor_ = open(file_.c_str(), O_RDWR | O_CLOEXEC);
  struct stat first{};
  struct stat second{};
  if (fstat(descriptor_, &first) == 0 && fstat(mapped_descriptor_, &second) == 0 &&
      is_same_file(first, second)) {
    attempt([&] { mapped_.emplace(mapped_descriptor_); });
  }
}

void destination::write(std::string_view text) {
  if (text.empty()) return;
  if (mapped_) [[likely]] {
    if (text.size() <= mapped_lines::longest_text) return mapped_->append(text);
    mapped_->trim();
  }
  write_signals_blocked const blocked;
  if (stream_ != nullptr) {
    is_flushed_ = false;
    if (!stream_->write(text.data(), static_cast<std::streamsize>(text.size())))
      throw std::runtime_error{"the stream has failed"};
    return;
  }
  while (!text.empty()) {
    ssize_t const written = ::write(descriptor_, text.data(), text.size());
    if (written < 0 && errno != EINTR) throw std::system_error{errno, std::generic_category()};
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

void destination::flush() {
  if (mapped_) mapped_->trim();
  if (std::exchange(is_flushed_, true)) return;
  write_signals_blocked const blocked;
  if (!stream_->flush()) throw std::runtime_error{"the stream has failed"};
}

void destination::clear() {
  if (is_own_file_ && ftruncate(descriptor_, 0) != 0) {
    throw std::system_error{errno, std::generic_category()};
  }
}

void destination::abandon() noexcept {
  close_descriptor(mapped_descriptor_);
  close_descriptor(descriptor_);
}

}  // namespace millpond::detail
