#include "failure/host_memory.hpp"

#include "driver/simulated/machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

thread_local constinit millpond::test::countdown* host_failure = nullptr;

constexpr std::align_val_t usual{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

void* try_allocate(std::size_t bytes, std::align_val_t alignment) noexcept {
  if (host_failure != nullptr && !millpond::detail::simulated::is_within_device() &&
      host_failure->fails_now()) {
    return nullptr;
  }
  void* memory = nullptr;
  auto const boundary = static_cast<std::size_t>(std::max(alignment, usual));
  return posix_memalign(&memory, boundary, bytes) == 0 ? memory : nullptr;
}

void* allocate(std::size_t bytes, std::align_val_t alignment) {
  void* const memory = try_allocate(bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}

}  // namespace

void millpond::test::set_host_failure(countdown* plan) noexcept { host_failure = plan; }

// Every form, since a sanitizer's own do not call the plain ones.
// NOLINTBEGIN
#define MILLPOND_REPLACE(NEW, DELETE)                                                          \
  void* operator NEW(std::size_t bytes) { return allocate(bytes, usual); }                     \
  void* operator NEW(std::size_t bytes, std::align_val_t to) { return allocate(bytes, to); }   \
  void* operator NEW(std::size_t bytes, std::nothrow_t const&) noexcept {                      \
    return try_allocate(bytes, usual);                                                         \
  }                                                                                            \
  void* operator NEW(std::size_t bytes, std::align_val_t to, std::nothrow_t const&) noexcept { \
    return try_allocate(bytes, to);                                                            \
  }                                                                                            \
  void operator DELETE(void* memory) noexcept { std::free(memory); }                           \
  void operator DELETE(void* memory, std::size_t) noexcept { std::free(memory); }              \
  void operator DELETE(void* memory, std::align_val_t) noexcept { std::free(memory); }         \
  void operator DELETE(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

MILLPOND_REPLACE(new, delete)
MILLPOND_REPLACE(new[], delete[])
// NOLINTEND
