#include "command/reader/input.hpp"

#include "command/reader/bad_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace millpond::detail {
namespace {

[[noreturn]] void throw_unreadable() {
  throw bad_log{"cannot be read: " + std::generic_category().message(errno)};
}

}  // namespace

input::input(std::string const& path, std::size_t piece_bytes, std::function<void(double)> progress)
    : file_{nullptr, &gzclose}, progress_{std::move(progress)}, piece_(piece_bytes) {
  int const descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_unreadable();
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) {
    close(descriptor);
    throw std::bad_alloc{};
  }
  gzbuffer(file_.get(), static_cast<unsigned>(piece_bytes / 4));
  struct stat facts{};
  if (fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode)) {
    file_size_ = static_cast<std::size_t>(facts.st_size);
  }
}

std::size_t input::read_piece() {
  auto const read = [&] {
    return gzread(file_.get(), piece_.data(), static_cast<unsigned>(piece_.size()));
  };
  int count = read();
  if (count == 0 && gzdirect(file_.get()) == 0) {
    // Where packed data is cut just as a buffer fills, zlib sees that only if it is asked again.
    gzclearerr(file_.get());
    count = read();
  }
  int status = Z_OK;
  if (count <= 0) gzerror(file_.get(), &status);
  if (status == Z_OK) return static_cast<std::size_t>(count);
  if (status == Z_ERRNO) throw_unreadable();
  throw bad_log{
      status == Z_BUF_ERROR
          ? "the gzip data ends early (to read the part that is there, pipe it in through zcat)"
          : "the gzip data is damaged"};
}

bool input::extend() {
  std::size_t const count = next_piece_.valid() ? next_piece_.get() : read_piece();
  if (count == 0) return false;
  std::string_view text{piece_.data(), count};
  bool const is_first = !std::exchange(has_started_, true);
  if (is_first && utf16_decoder::is_marked(text)) decoder_.emplace();
  if (decoder_) text = decoder_->decode(text);

  buffer_.erase(0, std::exchange(begin_, 0)).append(text);

  if (file_size_ == 0) return true;  // a read ahead on a pipe could block an error for ever
  if (progress_) {
    progress_(static_cast<double>(gzoffset(file_.get())) / static_cast<double>(file_size_));
  }
  // Decompressing takes as long as parsing, so the two run concurrently.
  if (count == piece_.size())
    next_piece_ = std::async(std::launch::async | std::launch::deferred, &input::read_piece, this);
  return true;
}

}  // namespace millpond::detail
