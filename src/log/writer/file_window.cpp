#include "log/writer/file_window.hpp"

#include "log/writer/signals.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <system_error>

namespace millpond::detail {
namespace {

/// The start of each window, plus one once it has failed. Zero is a free entry.
constinit std::array<std::atomic<address>, 256> windows{};
constinit added_handler bus_errors;

bool replace_window_at(address fault) noexcept {
  for (std::atomic<address>& window : windows) {
    address const start = window.load();
    if (start == 0 || fault - start >= file_window::bytes) continue;
    window = start + 1;
    return mmap(pointer_to(start), file_window::bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* facts, void* context) {
  bool const is_fault = facts->si_code > 0;
  if (is_fault && replace_window_at(address_of(facts->si_addr))) return;
  if (bus_errors.pass_on(signal, facts, context)) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::size_t page_start(std::size_t offset) noexcept {
  return offset - offset % static_cast<std::size_t>(getpagesize());
}

}  // namespace

file_window::file_window(int descriptor) : descriptor_{descriptor} {
  static std::once_flag installed;
  std::call_once(installed, [] {
    bus_errors.install(SIGBUS, &on_bus_error);
    pthread_atfork(nullptr, nullptr, [] {
      for (std::atomic<address>& window : windows) window = 0;
    });
  });
  map(0);
  for (std::atomic<address>& window : windows) {
    address unused = 0;
    entry_ = &window;
    if (window.compare_exchange_strong(unused, address_of(start_))) return;
  }
  munmap(start_, bytes);
  throw std::system_error{EMFILE, std::generic_category()};
}

file_window::~file_window() {
  *entry_ = 0;
  munmap(start_, bytes);
}

void file_window::move_to(std::size_t offset) {
  offset_ = page_start(offset);
  map(MAP_FIXED);
}

void file_window::map(int flags) {
  void* const mapped = mmap(start_, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | flags, descriptor_,
                            static_cast<off_t>(offset_));
  if (mapped == MAP_FAILED) throw std::system_error{errno, std::generic_category()};
  start_ = static_cast<char*>(mapped);
  madvise(start_, bytes, MADV_DONTFORK);
}

void file_window::populate(std::size_t begin, std::size_t end) const noexcept {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack
  madvise(at(page_start(begin)), end - page_start(begin), populate_write);
}

}  // namespace millpond::detail
