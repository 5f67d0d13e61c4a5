#include "driver/pinned_pages.hpp"

#include "core/forks.hpp"
#include "core/huge_page_allocator.hpp"
#include "driver/host_memory.hpp"

#include <millpond/core/attempt.hpp>

#include <sys/mman.h>

namespace millpond::detail {

std::optional<pinned_pages> pinned_pages::make(int device, std::size_t bytes, on_fork behaviour) {
  host_memory& memory = active<host_memory>();
  bool const pins = memory.pins_in_place(device);
  bytes = align_up(bytes, host_page_size());
  if (!memory.has_room_to_pin(bytes)) return std::nullopt;
  pinned_pages made{device};
  std::optional<address> const begin = map_host_addresses(bytes, huge_page, PROT_READ | PROT_WRITE);
  if (!begin) return std::nullopt;
  made.range_ = {*begin, *begin + bytes};
  if (!set_fork_behaviour(made.range_, behaviour)) return std::nullopt;
  made.is_pinned_ = pins && memory.pin(device, made.range_, behaviour);
  if (made.is_pinned_ != pins) return std::nullopt;
  return made;
}

pinned_pages::~pinned_pages() {
  if (range_.size() == 0 || is_forked_child) return;
  // While CUDA knows these addresses, nothing else may get them.
  if (attempt({.report = "unpinning host memory", .retry = true}, [this] { unpin(); })) {
    ::munmap(pointer_to(range_.begin), range_.size());
  }
}

void pinned_pages::unpin() {
  if (is_pinned_ && !was_reset()) active<host_memory>().unpin(device_, pointer_to(range_.begin));
  is_pinned_ = false;
}

}  // namespace millpond::detail
