#include "log/writer/destination.hpp"

#include "log/row.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace millpond::detail {
namespace {

/// From the variables that torchrun, Open MPI, MPICH, PMIx and Slurm set.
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

[[noreturn]] void throw_unopened(std::filesystem::path const& file, int error,
                                 char const* why = "") {
  throw std::system_error{error, std::generic_category(),
                          "cannot open the log " + file.string() + why};
}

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

std::filesystem::path with_infix(std::filesystem::path file, std::string const& infix) {
  return file.replace_filename(file.stem().string() + infix + file.extension().string());
}

/// run.csv becomes run.1.csv, or takes the first number that is free.
void set_aside(std::filesystem::path const& log) {
  std::string start(log_column_names.front().size(), '\0');
  std::ifstream{log}.read(start.data(), std::ssize(start));
  if (start != log_column_names.front())
    throw_unopened(log, EEXIST, " over a file that is not one");
  std::filesystem::path const file = canonical(log);
  std::filesystem::path kept = file;
  for (int number = 1; exists(symlink_status(kept)); ++number) {
    kept = with_infix(file, absl::StrCat(".", number));
  }
  rename(file, kept);
}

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
  for (int attempt = 1; std::exchange(skips, false) || !try_open(choice); ++attempt) {
    choice = with_infix(file, absl::StrCat(".pid", getpid(), ".dev", device_word(device),
                                           attempt > 1 ? absl::StrCat(".", attempt) : ""));
  }
}

bool destination::try_open(std::filesystem::path const& file) {
  file_ = file;
  for (;;) {
    absl::Cleanup give_up = [&] { close_file(); };
    descriptor_ = open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    struct stat opened{};
    if (descriptor_ < 0 || fstat(descriptor_, &opened) != 0) throw_unopened(file, errno);
    if (S_ISREG(opened.st_mode)) {
      if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
      // Until the lock was taken, another process could write the file or set it aside.
      struct stat named{};
      if (stat(file.c_str(), &named) != 0 || !is_same_file(opened, named)) return false;
      if (named.st_size != 0 && !is_standard_stream(named, descriptor_)) {
        set_aside(file);
        continue;
      }
    }
    std::move(give_up).Cancel();
    return true;
  }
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
