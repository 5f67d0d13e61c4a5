#include "log/reader/input.hpp"

#include "log/reader/bad_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace millpond::detail {
namespace {

constexpr unsigned piece_bytes = 256U << 10U;

[[noreturn]] void throw_unreadable() {
  throw bad_log{"cannot be read: " + std::generic_category().message(errno)};
}

}  // namespace

input::input(std::string const& path, std::function<void(double)> progress)
    : file_{nullptr, &gzclose}, progress_{std::move(progress)}, buffer_(padding) {
  int const descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_unreadable();
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) {
    close(descriptor);
    throw std::bad_alloc{};
  }
  gzbuffer(file_.get(), piece_bytes / 4);
  struct stat facts{};
  if (fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode)) {
    file_size_ = static_cast<std::size_t>(facts.st_size);
  }
}

bool input::extend() {
  if (begin_ != 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (buffer_.size() < end_ + piece_bytes + padding) buffer_.resize(end_ + piece_bytes + padding);

  int const count = gzread(file_.get(), buffer_.data() + end_, piece_bytes);
  if (count <= 0) {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_OK) return false;
    if (status == Z_ERRNO) throw_unreadable();
    throw bad_log{
        status == Z_BUF_ERROR
            ? "the gzip data ends early (to read the part that is there, pipe it in through zcat)"
            : "the gzip data is damaged"};
  }
  end_ += static_cast<std::size_t>(count);
  if (progress_ && file_size_ != 0) {
    progress_(static_cast<double>(gzoffset(file_.get())) / static_cast<double>(file_size_));
  }
  return true;
}

}  // namespace millpond::detail
