#include "adaptors/guarded_block.hpp"

#include "core/format.hpp"
#include "core/immortal.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "driver/transfers.hpp"

#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/user_layer.hpp>

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <mutex>
#include <span>

namespace millpond::detail {
namespace {

/// It outlasts any read, even one that could not be waited for.
struct read_buffer {
  std::mutex mutex;
  std::array<std::byte, 1_MiB> bytes;
};

struct pattern {
  address begin;
  std::size_t bytes;
  std::byte value;
};

/// The first and last bytes that differ from a pattern.
struct damage {
  address first;
  address last;
};

pattern canary_before(guarded_block const& block) {
  return {block.begin() - guard_canary_bytes, guard_canary_bytes, guard_canary_fill};
}

pattern canary_after(guarded_block const& block) {
  return {block.end(), guard_canary_bytes, guard_canary_fill};
}

pattern contents(guarded_block const& block, std::byte value) {
  return {block.begin(), block.allocation.bytes, value};
}

void fill(int device, std::initializer_list<pattern> patterns) {
  if (device == any_device) {
    for (auto const& [begin, bytes, value] : patterns) {
      std::memset(pointer_to(begin), std::to_integer<int>(value), bytes);
    }
    return;
  }
  stream_ref const service = service_stream(device);
  for (auto const& [begin, bytes, value] : patterns) {
    active<transfers>().fill({device, service}, pointer_to(begin), value, bytes);
  }
  finish_service_work(service);
}

void read(int device, address from, std::span<std::byte> to) {
  if (device == any_device) {
    std::memcpy(to.data(), pointer_to(from), to.size());
    return;
  }
  stream_ref const service = service_stream(device);
  active<transfers>().copy({device, service}, to.data(), pointer_to(from), to.size());
  finish_service_work(service);
}

std::optional<damage> find_damage(int device, pattern const& expected) {
  auto& buffer = immortal<read_buffer>();
  std::scoped_lock const lock{buffer.mutex};
  std::optional<damage> found;
  for (std::size_t offset = 0; offset < expected.bytes; offset += buffer.bytes.size()) {
    std::span const seen{buffer.bytes.data(),
                         std::min(expected.bytes - offset, buffer.bytes.size())};
    read(device, expected.begin + offset, seen);
    // Each byte equals the one before it.
    if (seen[0] == expected.value &&
        std::memcmp(seen.data(), seen.data() + 1, seen.size() - 1) == 0)
      continue;
    for (std::size_t index = 0; index < seen.size(); ++index) {
      address const at = expected.begin + offset + index;
      if (seen[index] != expected.value) found = {found ? found->first : at, at};
    }
  }
  return found;
}

std::string describe_block(tracked_allocation const& allocation) {
  return formatted("the block of %d bytes at %p", allocation.bytes, allocation.block);
}

void check(guarded_block const& block, pattern const& expected, char const* fault,
           std::vector<std::string>& faults) {
  std::optional<damage> const found = find_damage(block.device, expected);
  if (!found) return;
  auto const offset = [&](address at) { return static_cast<std::ptrdiff_t>(at - block.begin()); };
  std::string const where =
      found->first == found->last
          ? absl::StrCat("offset ", offset(found->first))
          : absl::StrCat("offsets ", offset(found->first), " to ", offset(found->last));
  faults.push_back(absl::StrCat(fault, ": ", describe_block(block.allocation), " was written at ",
                                where, block.history()));
  fill(block.device, {expected});
}

}  // namespace

std::size_t guarded_block::outer_bytes() const noexcept {
  return front == 0 ? allocation.bytes : front + allocation.bytes + guard_canary_bytes;
}

void guarded_block::fill_as_new() const {
  fill(device, {canary_before(*this), contents(*this, guard_new_fill), canary_after(*this)});
}

void guarded_block::fill_as_freed() const { fill(device, {contents(*this, guard_freed_fill)}); }

void guarded_block::refill_patterns() const {
  if (front == 0) return;
  fill(device, {canary_before(*this), canary_after(*this)});
  if (free && !is_used_by_graph) fill_as_freed();
}

void guarded_block::check_canaries(std::vector<std::string>& faults) const {
  if (front == 0) return;
  check(*this, canary_before(*this), "underrun", faults);
  check(*this, canary_after(*this), "overrun", faults);
}

void guarded_block::check_unchanged_since_free(std::vector<std::string>& faults) const {
  check(*this, contents(*this, guard_freed_fill), "write after free", faults);
  check_canaries(faults);
}

stream_ref guarded_block::stream_after_failure() const noexcept {
  stream_ref last_user = stream_ref::none();
  if (device != any_device) attempt([&] { last_user = service_stream(device); });
  return last_user;
}

std::string guarded_block::history() const {
  return describe_call("allocated", allocation) + (free ? describe_call("freed", *free) : "");
}

std::string describe_bad_free(tracked_allocation const& call, guarded_block const* nearest) {
  address const at = address_of(call.block);
  std::string const ignored = describe_call("ignored", call);
  if (nearest == nullptr || at >= nearest->end()) {
    return absl::StrCat("foreign free: ", describe_block(call),
                        " is not from this resource, or was freed and has left the quarantine",
                        ignored);
  }
  std::string const block = describe_block(nearest->allocation);
  if (at != nearest->begin()) {
    return formatted("interior free: %p is %d bytes into %s%s%s", call.block, at - nearest->begin(),
                     block, ignored, nearest->history());
  }
  if (nearest->free) return absl::StrCat("double free of ", block, ignored, nearest->history());
  return absl::StrCat("wrong-size free: ", block, " was freed as ", call.bytes, " bytes", ignored,
                      nearest->history());
}

}  // namespace millpond::detail
