#include "driver/simulated/address_space.hpp"

#include <millpond/core/units.hpp>

#include <absl/strings/str_format.h>

namespace millpond::detail::simulated {
namespace {

std::string misuse(char const* call, address begin, std::size_t bytes, char const* cause) {
  return absl::StrFormat("%s of %d bytes at %#x: %s", call, bytes, begin, cause);
}

}  // namespace

std::optional<address> address_space::reserve(std::size_t bytes, std::size_t alignment) {
  if (bytes == 0 || !is_aligned(bytes, page_granularity) || (alignment & (alignment - 1)) != 0) {
    faults_.raise(error::invalid_value, misuse("reservation", 0, bytes, "bad size or alignment"));
  }
  auto const begin = reserve_host_addresses(bytes, std::max(alignment, page_granularity));
  if (begin) reservations_.emplace(*begin + bytes, *begin);
  return begin;
}

void address_space::free(address begin, std::size_t bytes) {
  auto const found = reservations_.find(begin + bytes);
  if (found == reservations_.end() || found->second != begin || has_region_in(begin, bytes)) {
    faults_.raise(error::invalid_value,
                  misuse("free", begin, bytes, "not a whole reservation with nothing mapped"));
  }
  reservations_.erase(found);
  free_host_addresses(begin, bytes);
}

bool address_space::is_reserved(address begin, std::size_t bytes) const {
  auto const found = reservations_.upper_bound(begin);
  return found != reservations_.end() && found->second <= begin && begin + bytes <= found->first;
}

void address_space::map(address at, std::size_t bytes, page_handle page) {
  physical_memory::page const* const found = pages_.find(page);
  if (found == nullptr || !found->has_handle || found->bytes != bytes) {
    faults_.raise(error::invalid_value, misuse("map", at, bytes, "no live page of that size"));
  }
  if (!is_aligned(at, page_granularity) || !is_reserved(at, bytes) || has_region_in(at, bytes)) {
    faults_.raise(error::invalid_value,
                  misuse("map", at, bytes, "the addresses are not aligned, reserved and vacant"));
  }
  pages_.map(page, at);
  add({at, bytes, page, found->owner, memory_kind::mapped, {}, pages_.is_adopted(*found)});
}

void address_space::grant_access(address begin, std::size_t bytes, int device) {
  bool whole = true;
  bool const mapped = visit(begin, bytes, [&](region const& part, address from, address to) {
    whole = whole && part.kind == memory_kind::mapped && to - from == part.bytes;
  });
  if (!mapped || !whole || bytes == 0) {
    faults_.raise(error::invalid_value,
                  misuse("grant_access", begin, bytes, "not a run of whole mappings"));
  }
  visit(begin, bytes,
        [&](region& part, address /*from*/, address /*to*/) { part.open_to.add(device); });
}

page_handle address_space::unmap(address at, std::size_t bytes) {
  region const* const found = find(at);
  if (found == nullptr || found->kind != memory_kind::mapped || found->begin != at ||
      found->bytes != bytes) {
    faults_.raise(error::invalid_value, misuse("unmap", at, bytes, "not one whole mapping"));
  }
  page_handle const page = found->physical;
  remove(*found);
  seal_host_addresses(at, bytes);
  pages_.release(page);
  return page;
}

void address_space::remove(region const& removed) {
  if (use const* const pending = removed.uses.find_outside(work_.finished(), {})) {
    faults_.add(absl::StrFormat("%d bytes at %#x were %s while a %s on stream %d was pending",
                                removed.bytes, removed.begin,
                                removed.kind == memory_kind::mapped ? "unmapped" : "freed",
                                pending->name, pending->stream));
    work_.run_ahead();  // while its addresses are still there
  }
  regions_.erase(removed.end());
}

region* address_space::find(address at) {
  auto const found = regions_.upper_bound(at);
  return found != regions_.end() && found->second.begin <= at ? &found->second : nullptr;
}

bool address_space::has_region_in(address begin, std::size_t bytes) const {
  auto const found = regions_.upper_bound(begin);
  return found != regions_.end() && found->second.begin < begin + bytes;
}

}  // namespace millpond::detail::simulated
