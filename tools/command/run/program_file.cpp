#include "command/run/program_file.hpp"

#include "command/output/words.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <elf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>

namespace millpond::command {
namespace {

/// As `execvp` finds it. Empty if it would not.
std::string located(std::string const& program) {
  if (absl::StrContains(program, '/')) return program;
  char const* const folders = std::getenv("PATH");
  for (auto const folder : absl::StrSplit(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    std::filesystem::path const file = std::filesystem::path{std::string{folder}} / program;
    if (access(file.c_str(), X_OK) == 0 && is_regular_file(file)) return file;
  }
  return {};
}

template <class Record>
Record read_at(std::ifstream& file, std::size_t offset) {
  Record record{};
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

bool gains_privileges(std::string const& path, struct stat const& facts) {
  return ((facts.st_mode & S_ISUID) != 0 && facts.st_uid != getuid()) ||
         ((facts.st_mode & S_ISGID) != 0 && facts.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

/// Null if there is none.
char const* obstacle_in_elf(std::string const& path, std::ifstream& file,
                            Elf64_Ehdr const& header) {
  std::ifstream own{"/proc/self/exe"};
  if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_machine != read_at<Elf64_Ehdr>(own, 0).e_machine) {
    return "is built for another kind of processor";
  }
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    auto const part = read_at<Elf64_Phdr>(file, header.e_phoff + (index * header.e_phentsize));
    if (part.p_type != PT_INTERP) continue;
    std::string loader;
    std::getline(file.seekg(static_cast<std::streamoff>(part.p_offset)), loader, '\0');
    return absl::StrContains(loader, "musl") ? "is built on musl, and millpond on glibc" : nullptr;
  }
  if (std::filesystem::path{path}.filename().string().starts_with("ld-")) return nullptr;
  return "is statically linked. If it only starts other programs, run it through env";
}

void check_file(std::string const& path, int scripts_left) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return;
  std::ifstream file{path};
  if (file.get() == '#' && file.get() == '!') {
    std::string interpreter;
    file >> interpreter;
    if (scripts_left > 0) check_file(interpreter, scripts_left - 1);
    return;
  }
  auto const header = read_at<Elf64_Ehdr>(file, 0);
  char const* obstacle = nullptr;
  if (gains_privileges(path, facts)) {
    obstacle = "gains privileges, so the loader ignores LD_PRELOAD. Run millpond with them instead";
  } else if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0) {
    obstacle = obstacle_in_elf(path, file, header);
  }
  if (obstacle != nullptr)
    throw std::invalid_argument{printable(path) + " cannot be watched: it " + obstacle};
}

}  // namespace

void check_can_preload(std::string const& program) {
  constexpr int most_scripts = 4;  // as Linux follows
  check_file(located(program), most_scripts);
}

}  // namespace millpond::command
