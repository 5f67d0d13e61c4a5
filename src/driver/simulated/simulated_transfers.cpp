#include "core/immortal.hpp"
#include "driver/simulated/machine.hpp"
#include "driver/transfers.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace millpond::detail::simulated {
namespace {

using box = detail::region;

void add_touches(work& next, box const& touched, bool writes) {
  box const flat = touched.flattened();
  flat.for_each_row([&](std::size_t slice, std::size_t row) {
    next.touches.push_back({address_of(flat.row_at(slice, row)), flat.width, writes});
  });
}

void repeat_start(contents& memory, address begin, std::size_t period, std::size_t bytes) {
  for (std::size_t done = period; done < bytes; done *= 2) {
    memory.copy(begin + done, begin, std::min(done, bytes - done));
  }
}

/// Null for memory that the host reaches.
region const* device_region_at(machine& devices, void const* pointer) {
  region const* const found = devices.addresses.find(address_of(pointer));
  return found == nullptr || found->is_on_host() ? nullptr : found;
}

/// Between two blocks of device memory, it takes a peer's only if that is open or `cudaMalloc`'s.
void check_plain_copy(machine& devices, int device, void const* to, void const* from) {
  std::array const ends{device_region_at(devices, to), device_region_at(devices, from)};
  if (ends[0] == nullptr || ends[1] == nullptr) return;
  for (region const* const end : ends) {
    if (end->device != device && end->kind != memory_kind::device &&
        !end->open_to.contains(device)) {
      fail(error::invalid_value, "a copy between devices needs peer access, or the peer call");
    }
  }
}

/// Even pageable memory is read and written only when the work runs, the latest that CUDA allows.
class simulated_transfers final : public transfers {
 public:
  void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) override {
    fill_words(stream, box::of(to, bytes), std::to_integer<std::uint32_t>(value), 1);
  }

  void copy_value(device_stream stream, void* to, void const* from, std::size_t bytes) override {
    session const call{"copy", stream};
    std::vector<std::byte> value(bytes);
    std::memcpy(value.data(), from, bytes);
    work next{.name = "copy", .touches = {{address_of(to), bytes, true}}, .crosses_devices = true};
    next.effect = [to, value = std::move(value), &memory = call->bytes] {
      memory.copy(address_of(to), address_of(value.data()), value.size());
    };
    call->submit(stream, std::move(next));
  }

  void fill_words(device_stream stream, box const& to, std::uint32_t word,
                  std::size_t word_bytes) override {
    session const call{"fill", stream};
    if (to.bytes() == 0) return;
    work next{.name = "fill"};
    add_touches(next, to, true);
    next.effect = [=, &memory = call->bytes] {
      to.for_each_row([&](std::size_t slice, std::size_t row) {
        address const start = address_of(to.row_at(slice, row));
        if (word_bytes == 1) return memory.fill(start, static_cast<std::byte>(word), to.width);
        memory.copy(start, address_of(&word), word_bytes);
        repeat_start(memory, start, word_bytes, to.width);
      });
    };
    call->submit(stream, std::move(next));
  }

  void repeat(device_stream stream, void* begin, std::size_t period, std::size_t bytes) override {
    session const call{"repeat", stream};
    work next{.name = "fill", .touches = {{address_of(begin), bytes, true}}};
    next.effect = [=, &memory = call->bytes] {
      repeat_start(memory, address_of(begin), period, bytes);
    };
    call->submit(stream, std::move(next));
  }

  pointer_kind kind_of(int device, void const* pointer) override {
    session const call{"kind_of", device};
    if (device_region_at(*call, pointer) != nullptr) return pointer_kind::device;
    return call->addresses.find(address_of(pointer)) != nullptr ? pointer_kind::shared
                                                                : pointer_kind::pageable;
  }

 private:
  std::optional<int> owner_of(int /*device*/, void const* pointer) override {
    session const query;
    region const* const found = device_region_at(*query, pointer);
    return found != nullptr ? std::optional{found->device} : std::nullopt;
  }

  void start_copy(device_stream stream, box const& to, box const& from,
                  std::optional<peer_devices> peers) override {
    session const call{"copy", stream};
    if (to.bytes() == 0) return;
    if (!peers) {
      check_plain_copy(*call, stream.device, to.data, from.data);
    } else if (stream_set::capture_of(call->stream(stream)).status != capture_status::none) {
      call->faults.raise(error::invalid_value, "a copy by the peer call was captured");
    }
    work next{.name = "copy", .crosses_devices = true};
    add_touches(next, from, false);
    add_touches(next, to, true);
    next.effect = [=, &memory = call->bytes] {
      to.for_each_row([&](std::size_t slice, std::size_t row) {
        memory.copy(address_of(to.row_at(slice, row)), address_of(from.row_at(slice, row)),
                    to.width);
      });
    };
    call->submit(stream, std::move(next));
  }
};

}  // namespace

template <>
transfers& facet<transfers>() {
  return immortal<simulated_transfers>();
}

}  // namespace millpond::detail::simulated
