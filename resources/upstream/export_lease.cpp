#include "upstream/export_lease.hpp"

#include "core/forks.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>
#include <system_error>

namespace millpond::detail {
namespace {

/// The file that the leases lock, or -1 until a block has been sent.
constinit std::atomic<int> lock_file{-1};

int checked(int result, char const* action) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), action};
  return result;
}

struct flock lock_on(byte_range addresses, short type) noexcept {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(addresses.begin);
  lock.l_len = static_cast<off_t>(addresses.size());
  return lock;
}

}  // namespace

int make_export_lease(byte_range block) {
  char const* const action = "send_block: making the block's lease";
  static int const file = lock_file = checked(memfd_create("millpond leases", MFD_CLOEXEC), action);
  // Unlike a duplicate, this is an open file of its own, with its own locks.
  std::string const path = "/proc/self/fd/" + std::to_string(file);
  int const lease = checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  absl::Cleanup undo = [&] { ::close(lease); };
  struct flock lock = lock_on(block, F_RDLCK);
  checked(::fcntl(lease, F_OFD_SETLK, &lock), action);
  std::move(undo).Cancel();
  return lease;
}

bool is_mapped_by_another_process(byte_range pages) {
  if (lock_file < 0) return false;
  struct flock lock = lock_on(pages, F_WRLCK);
  checked(::fcntl(lock_file, F_OFD_GETLK, &lock), "asking who has mapped a page");
  return lock.l_type != F_UNLCK;
}

held_lease::held_lease(int file) : mapping_{::mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file, 0)} {
  checked(mapping_ == MAP_FAILED ? -1 : 0, "receiving a block: holding its lease");
  ::madvise(mapping_, 1, MADV_DONTFORK);  // a child cannot use the block
}

held_lease::~held_lease() {
  if (!is_forked_child) ::munmap(mapping_, 1);
}

}  // namespace millpond::detail
