#include "log/writer/destination.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ostream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace millpond::detail {
namespace {

/// As torchrun, Open MPI, MPICH, PMIx and Slurm tell it.
std::string job_rank() {
  for (char const* const name :
       {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    char const* const value = std::getenv(name);
    std::string const rank = value != nullptr ? value : "";
    if (!rank.empty() && rank.find_first_not_of("0123456789") == std::string::npos) return rank;
  }
  return "0";
}

std::string device_word(int device) { return device >= 0 ? std::to_string(device) : "host"; }

}  // namespace

std::filesystem::path expand_log_name(std::string_view pattern, int device) {
  std::string name = absl::StrReplaceAll(std::string{pattern}, {{"{device}", device_word(device)},
                                                                {"{pid}", std::to_string(getpid())},
                                                                {"{rank}", job_rank()}});
  if (name.empty()) throw std::invalid_argument{"a log's file name cannot be empty"};
  std::size_t const open = name.find('{');
  std::size_t const close = name.find('}', open);
  if (close != std::string::npos) {
    throw std::invalid_argument{
        absl::StrCat("a log's file name can hold {device}, {pid} and {rank}, but not ",
                     name.substr(open, close - open + 1))};
  }
  return name;
}

destination::destination(std::filesystem::path const& file, int device, bool is_taken) {
  std::filesystem::path choice = file;
  bool skips = is_taken && std::filesystem::is_regular_file(file);
  for (int attempt = 1; std::exchange(skips, false) || !claim(choice); ++attempt) {
    choice.replace_filename(
        absl::StrCat(file.stem().string(), ".pid", getpid(), ".dev", device_word(device),
                     attempt > 1 ? absl::StrCat(".", attempt) : "", file.extension().string()));
  }
}

bool destination::claim(std::filesystem::path const& file) {
  file_ = file;
  descriptor_ = open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  struct stat facts{};
  if (descriptor_ >= 0 && fstat(descriptor_, &facts) == 0) {
    if (!S_ISREG(facts.st_mode)) return true;
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close_file();
      return false;
    }
    if (ftruncate(descriptor_, 0) == 0) return true;
  }
  int const error = errno;
  close_file();
  throw std::system_error{error, std::generic_category(), "cannot open the log " + file.string()};
}

void destination::write(std::string_view text) {
  if (stream_ != nullptr && !text.empty()) {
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
  if (!std::exchange(is_flushed_, true) && !stream_->flush())
    throw std::runtime_error{"the stream has failed"};
}

void destination::close_file() noexcept {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

}  // namespace millpond::detail
