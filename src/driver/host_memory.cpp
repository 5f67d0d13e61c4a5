#include "driver/host_memory.hpp"

#include "driver/host_pages.hpp"

#include <millpond/core/units.hpp>

#include <sys/resource.h>
#include <unistd.h>

namespace millpond {
namespace {

void check_location(int location) {
  if (location != host_location) detail::check_device_number(location, device_count());
}

}  // namespace

std::size_t detail::host_page_size() noexcept {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::size_t detail::host_memory_size() noexcept {
  static std::size_t const size =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * host_page_size();
  return size;
}

std::string detail::host_shortage() {
  return "the host has " + format_bytes(host_memory_size()) +
         " in all, of which this process can still have " + format_bytes(available_host_memory());
}

std::string detail::pinning_shortage() {
  std::string cause = host_shortage();
  if (rlimit locked{};
      getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur != RLIM_INFINITY) {
    cause += "; its limit on locked memory (ulimit -l) is " + format_bytes(locked.rlim_cur);
  }
  return cause;
}

void prefetch(void const* begin, std::size_t bytes, int location, stream_ref stream) {
  check_location(location);
  detail::driver& driver = detail::active_driver();
  detail::host_memory& memory = detail::active<detail::host_memory>();
  int const current = driver.current_device();
  if (bytes == 0 || stream.is_none() || !memory.migrates(current, begin)) return;
  detail::device_stream const on{stream.is_default() ? current : driver.device_of(stream), stream};
  // CUDA asks the same of the stream's device and of the destination.
  for (int const device : {on.device, location}) {
    if (device != current && device != host_location && !memory.migrates(device, begin)) return;
  }
  if (driver.capture_of(on).status == detail::capture_status::none) {
    memory.prefetch(on, begin, bytes, location);
  }
}

void advise(void const* begin, std::size_t bytes, memory_advice advice, int location) {
  check_location(location);
  detail::host_memory& memory = detail::active<detail::host_memory>();
  int const device = location == host_location ? current_device() : location;
  if (bytes != 0 && memory.migrates(device, begin)) {
    memory.advise(device, begin, bytes, advice, location);
  }
}

}  // namespace millpond
