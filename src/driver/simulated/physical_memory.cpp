#include "driver/simulated/physical_memory.hpp"

#include "driver/host_memory.hpp"
#include "driver/host_pages.hpp"
#include "driver/simulated/faults.hpp"

#include <millpond/core/units.hpp>

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace millpond::detail::simulated {
namespace {

constexpr off_t file_size = off_t{1} << 62U;
constexpr int reservation_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void require(bool succeeded, char const* call) {
  if (!succeeded) {
    fail(error::unknown, absl::StrCat(call, " failed: ", std::generic_category().message(errno)));
  }
}

}  // namespace

physical_memory::physical_memory(int devices, std::size_t bytes_each)
    : file_{memfd_create("millpond simulated device", MFD_CLOEXEC)},
      budgets_(static_cast<std::size_t>(devices) + 1, budget{bytes_each}) {
  require(file_ >= 0, "memfd_create");
  // Past the limit, `ftruncate` would kill the process.
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_less(limit.rlim_cur, file_size)) {
    close(file_);
    fail(error::unknown, "its memory is a sparse file, which the limit of `ulimit -f` forbids");
  }
  require(ftruncate(file_, file_size) == 0, "ftruncate");
  set_capacity(host, host_memory_size());
}

std::size_t physical_memory::available(int owner) const {
  return capacity(owner) - std::min(used(owner), capacity(owner));
}

std::optional<page_handle> physical_memory::create(int owner, std::size_t bytes) {
  if (bytes > available(owner)) return std::nullopt;
  page_handle const handle = next_offset_;
  pages_.emplace(handle, page{owner, bytes, 1, true, file_, handle});
  next_offset_ += align_up(bytes, page_granularity);
  budgets_[owner + 1].used += bytes;
  return handle;
}

page_handle physical_memory::adopt(int device, std::size_t bytes, int file, std::uint64_t offset) {
  pages_.emplace(next_offset_, page{device, bytes, 1, true, duplicate_file(file), offset});
  return std::exchange(next_offset_, next_offset_ + bytes);
}

physical_memory::page* physical_memory::find(page_handle handle) {
  auto const found = pages_.find(handle);
  return found == pages_.end() ? nullptr : &found->second;
}

void physical_memory::release(page_handle handle) {
  page& released = pages_.at(handle);
  if (--released.references > 0) return;
  if (is_adopted(released)) {
    close(released.file);
  } else {
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(handle),
              static_cast<off_t>(released.bytes));
    budgets_[released.owner + 1].used -= released.bytes;
  }
  pages_.erase(handle);
}

void physical_memory::map(page_handle handle, address at) {
  page& mapped = pages_.at(handle);
  require(mmap(pointer_to(at), mapped.bytes, PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED | MAP_NORESERVE, mapped.file,
               static_cast<off_t>(mapped.offset)) != MAP_FAILED,
          "mmap");
  ++mapped.references;
  if (std::exchange(mapped.was_mapped, true)) ++moves_;
}

int duplicate_file(int file) {
  int const copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
  require(copy >= 0, "fcntl");
  return copy;
}

std::optional<address> reserve_host_addresses(std::size_t bytes, std::size_t alignment) {
  return map_host_addresses(bytes, alignment, PROT_NONE);
}

void seal_host_addresses(address begin, std::size_t bytes) {
  require(
      mmap(pointer_to(begin), bytes, PROT_NONE, reservation_flags | MAP_FIXED, -1, 0) != MAP_FAILED,
      "mmap");
}

void free_host_addresses(address begin, std::size_t bytes) { munmap(pointer_to(begin), bytes); }

bool host_has_address(address at) {
  unsigned char resident = 0;
  return mincore(pointer_to(align_down(at, host_page_size())), 1, &resident) == 0;
}

}  // namespace millpond::detail::simulated
