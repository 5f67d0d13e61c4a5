#include "log/writer/log_names.hpp"

#include "log/row.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <system_error>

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

std::filesystem::path with_infix(std::filesystem::path file, std::string const& infix) {
  return file.replace_filename(file.stem().string() + infix + file.extension().string());
}

void check_is_log(std::filesystem::path const& file) {
  std::string start(log_column_names.front().size(), '\0');
  std::ifstream{file}.read(start.data(), std::ssize(start));
  if (start != log_column_names.front()) {
    throw_unopened(file, EEXIST, " over a file that is not one");
  }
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

std::filesystem::path name_beside(std::filesystem::path const& file, int device, int attempt) {
  return with_infix(file, absl::StrCat(".pid", getpid(), ".dev", device_word(device),
                                       attempt > 1 ? absl::StrCat(".", attempt) : ""));
}

void check_log_name(std::filesystem::path const& file) {
  if (is_directory(file)) throw_unopened(file, EISDIR);
  if (is_regular_file(file) && file_size(file) != 0) check_is_log(file);
  bool const needs_folder = is_regular_file(file) || !exists(file);
  if (access((needs_folder ? file.parent_path() / "." : file).c_str(), W_OK) != 0) {
    throw_unopened(file, errno);
  }
}

void set_aside(std::filesystem::path const& log) {
  check_is_log(log);
  std::filesystem::path const file = canonical(log);
  std::filesystem::path kept = file;
  for (int number = 1; exists(symlink_status(kept)); ++number) {
    kept = with_infix(file, absl::StrCat(".", number));
  }
  rename(file, kept);
}

void throw_unopened(std::filesystem::path const& file, int error, char const* why) {
  throw std::system_error{error, std::generic_category(),
                          "cannot open the log " + file.string() + why};
}

}  // namespace millpond::detail
