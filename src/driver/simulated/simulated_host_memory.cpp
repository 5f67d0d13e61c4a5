#include "core/immortal.hpp"
#include "driver/host_memory.hpp"
#include "driver/simulated/machine.hpp"

namespace millpond::detail::simulated {
namespace {

/// Managed memory counts against the host, and never moves.
class simulated_host_memory final : public host_memory {
 public:
  void* allocate_pinned(int device, std::size_t bytes) override {
    return allocate("allocate_pinned", device, memory_kind::pinned, bytes);
  }

  void free_pinned(int device, void* block) override {
    session const call{"free_pinned", device, call_kind::releases};
    call->free_block(block, memory_kind::pinned);
  }

  void* allocate_managed(int device, std::size_t bytes) override {
    return allocate("allocate_managed", device, memory_kind::managed, bytes);
  }

  void free_managed(int device, void* block) override {
    session const call{"free_managed", device, call_kind::releases};
    call->free_block(block, memory_kind::managed);
  }

  bool pins_in_place(int /*device*/) override { return true; }

  bool has_room_to_pin(std::size_t bytes) override {
    return bytes <= session{}->pages.available(physical_memory::host);
  }

  bool pin(int device, byte_range fresh, on_fork /*behaviour*/) override {
    session const call{"pin", device, call_kind::acquires};
    if (call.is_refused()) return false;
    auto const page = call->pages.create(physical_memory::host, fresh.size());
    if (!page) return false;
    call->addresses.add(
        {fresh.begin, fresh.size(), *page, device, memory_kind::registered, every_device});
    ++call->live.pages;
    return true;
  }

  void unpin(int device, void* begin) override {
    session const call{"unpin", device, call_kind::releases};
    call->free_block(begin, memory_kind::registered);
  }

  bool reaches_pageable(int device) override {
    session const call{"reaches_pageable", device};
    return call->reaches_pageable;
  }

  bool migrates(int device, void const* at) override {
    session const call{"migrates", device};
    if (call->unmigrating_devices.contains(device)) return false;
    region const* const found = call->addresses.find(address_of(at));
    return found != nullptr ? found->kind == memory_kind::managed : call->reaches_pageable;
  }

  void prefetch(device_stream stream, void const* /*begin*/, std::size_t /*bytes*/,
                int location) override {
    session const call{"prefetch", stream};
    if (call->unmigrating_devices.contains(stream.device) ||
        (location != host_location && call->unmigrating_devices.contains(location))) {
      fail(error::invalid_value, "a prefetch involves a device without concurrent managed access");
    }
    call->submit(stream, {.name = "prefetch"});
  }

  void advise(int device, void const* /*begin*/, std::size_t /*bytes*/, memory_advice /*advice*/,
              int /*location*/) override {
    session const call{"advise", device};
  }

 private:
  static void* allocate(std::string_view name, int device, memory_kind kind, std::size_t bytes) {
    session const call{name, device, call_kind::acquires};
    return call.is_refused() ? nullptr : call->blocks.allocate(device, kind, bytes, every_device);
  }
};

}  // namespace

template <>
host_memory& facet<host_memory>() {
  return immortal<simulated_host_memory>();
}

}  // namespace millpond::detail::simulated
