#include "driver/host_pages.hpp"

#include "core/huge_page_allocator.hpp"
#include "driver/host_memory.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/strings/str_split.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

namespace millpond::detail {
namespace {

namespace fs = std::filesystem;

/// The number after `key` at the start of a line, or with no key the file's first word.
std::optional<std::size_t> read_number(fs::path const& file, std::string_view key = {}) {
  std::ifstream lines{file};
  for (std::string word; !key.empty() && lines >> word && word != key;) {
    lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  std::size_t number = 0;
  return lines >> number ? std::optional{number} : std::nullopt;
}

/// The names in one version of control groups.
struct cgroup_files {
  char const* mount;
  char const* limit;
  char const* used;
  std::array<char const*, 2> page_cache;
};
constexpr cgroup_files cgroup_v1{"sys/fs/cgroup/memory",
                                 "memory.limit_in_bytes",
                                 "memory.usage_in_bytes",
                                 {"total_inactive_file", "total_active_file"}};
constexpr cgroup_files cgroup_v2{
    "sys/fs/cgroup", "memory.max", "memory.current", {"inactive_file", "active_file"}};

/// Lowers `least` to what `group` and those above it have left.
void limit_by_cgroups(fs::path const& root, cgroup_files const& names, fs::path group,
                      std::size_t& least) {
  for (;; group = group.parent_path()) {
    fs::path const folder = root / names.mount / group;
    if (auto const limit = read_number(folder / names.limit); limit && *limit < max_request) {
      std::size_t room = *limit;
      for (char const* const key : names.page_cache) {
        room += read_number(folder / "memory.stat", key).value_or(0);
      }
      least = std::min(least, room - std::min(room, read_number(folder / names.used).value_or(0)));
    }
    if (group.empty()) return;
  }
}

/// Where the calls are forbidden, as in some containers, the pages lie where the kernel puts them.
void prefer_node(byte_range fresh, int node) noexcept {
  constexpr int word_bits = std::numeric_limits<unsigned long>::digits;
  std::array<unsigned long, 16> nodes{};
  int policy = MPOL_DEFAULT;
  ::syscall(SYS_get_mempolicy, &policy, nullptr, 0UL, nullptr, 0UL);
  if (policy != MPOL_DEFAULT || node < 0 || node >= word_bits * std::ssize(nodes)) return;
  nodes[node / word_bits] = 1UL << static_cast<unsigned>(node % word_bits);
  ::syscall(SYS_mbind, fresh.begin, fresh.size(), MPOL_PREFERRED, nodes.data(),
            (word_bits * nodes.size()) + 1, 0U);
}

/// Each shared mapping has a lock of its own in the kernel, for which threads would otherwise wait.
constexpr std::size_t shared_mapping_size = 64_MiB;

void touch_every(std::size_t step, byte_range part) noexcept {
  for (address at = part.begin; at < part.end; at += step) {
    *static_cast<char volatile*>(pointer_to(at)) = 0;
  }
}

void populate(byte_range part, on_fork behaviour) noexcept {
  // Shared memory seldom gets huge pages at a fault. From Linux 6.1, this makes one around each
  // small page, and where it fails the small pages serve.
  if (behaviour == on_fork::shared) {
    constexpr int madv_collapse = 25;
    touch_every(huge_page, part);
    ::madvise(pointer_to(part.begin), part.size(), madv_collapse);
  }
  touch_every(host_page_size(), part);
}

std::size_t usable_processors() noexcept {
  cpu_set_t allowed{};
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

}  // namespace

std::optional<address> map_host_addresses(std::size_t bytes, std::size_t alignment,
                                          int protection) noexcept {
  void* const padded = ::mmap(nullptr, bytes + alignment, protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (padded == MAP_FAILED) return std::nullopt;
  address const begin = align_up(address_of(padded), alignment);
  std::size_t const lead = begin - address_of(padded);
  if (lead != 0) ::munmap(padded, lead);
  ::munmap(pointer_to(begin + bytes), alignment - lead);
  return begin;
}

bool set_fork_behaviour(byte_range fresh, on_fork behaviour) noexcept {
  if (behaviour == on_fork::absent) {
    return ::madvise(pointer_to(fresh.begin), fresh.size(), MADV_DONTFORK) == 0;
  }
  for (address at = fresh.begin; at < fresh.end; at += shared_mapping_size) {
    if (::mmap(pointer_to(at), std::min(fresh.end - at, shared_mapping_size),
               PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == MAP_FAILED) {
      return false;
    }
  }
  return true;
}

std::size_t available_host_memory(fs::path const& root) {
  std::optional<std::size_t> const kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  std::size_t least = kibibytes ? *kibibytes * 1_KiB : host_memory_size();
  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    // Its fields are a number, the controllers and a path.
    std::vector<std::string> const fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || !(fields[1].empty() || fields[1] == "memory")) continue;
    limit_by_cgroups(root, fields[1].empty() ? cgroup_v2 : cgroup_v1,
                     fs::path{fields[2]}.relative_path(), least);
  }
  return least;
}

void populate_host_pages(byte_range fresh, on_fork behaviour, int numa_node) {
  constexpr std::size_t most_threads = 16;
  constexpr std::size_t least_share = 4 * huge_page;
  prefer_node(fresh, numa_node);
  ::madvise(pointer_to(fresh.begin), fresh.size(), MADV_HUGEPAGE);  // only a hint
  std::size_t const threads = std::clamp(fresh.size() / least_share, std::size_t{1},
                                         std::min(usable_processors(), most_threads));
  std::size_t const share =
      std::min(align_up(fresh.size() / threads, huge_page), shared_mapping_size);
  std::atomic<address> next{fresh.begin};
  auto const take_shares = [&] {
    for (address begin = next.fetch_add(share); begin < fresh.end; begin = next.fetch_add(share)) {
      populate({begin, std::min(begin + share, fresh.end)}, behaviour);
    }
  };
  std::vector<std::jthread> helpers;
  attempt([&] {  // this thread does whatever is left
    while (helpers.size() + 1 < threads) helpers.emplace_back(take_shares);
  });
  take_shares();
}

}  // namespace millpond::detail
