// The upstreams of pageable host memory: host and system.

#include "driver/host_memory.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/host_resource.hpp>
#include <millpond/upstream/system_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cstdlib>

namespace millpond {
namespace detail {
namespace {

/// The C library's heap.
class pageable_source : public block_source {
 public:
  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    void* block = nullptr;
    if (bytes > host_memory_size() ||
        posix_memalign(&block, std::max(alignment, sizeof(void*)), bytes) != 0) {
      return std::nullopt;
    }
    return extent{address_of(block), bytes};
  }
  // NOLINTNEXTLINE(*-no-malloc)
  void release(extent& memory) override { std::free(pointer_to(memory.begin)); }
  void explain(shortage& facts) const override { facts.cause = host_shortage(); }
};

class system_source final : public pageable_source {
 public:
  system_source(int device, std::optional<memory_amount> headroom) : device_{device} {
    if (!active<host_memory>().reaches_pageable(device)) {
      throw_unsupported(device,
                        "cannot reach pageable host memory, which takes ATS or HMM: use "
                        "\"managed\" or \"pinned\"");
    }
    if (headroom) headroom_ = headroom->bytes(active_driver().properties(device).total_memory);
  }

  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    if (!headroom_) return pageable_source::obtain(bytes, alignment);
    // Advice is by the page, and must not spill on to a neighbour.
    std::size_t const page = host_page_size();
    auto memory = pageable_source::obtain(align_up(bytes, page), std::max(alignment, page));
    if (!memory) return std::nullopt;
    absl::Cleanup undo = [&] { release(*memory); };

    std::size_t const free = active_driver().free_memory(device_);
    std::size_t const near =
        std::min(memory->bytes, align_down(free - std::min(free, *headroom_), page));
    constexpr auto prefer = memory_advice::preferred_location;
    advise(pointer_to(memory->begin), near, prefer, device_);
    advise(pointer_to(memory->begin + near), memory->bytes - near, prefer, host_location);
    std::move(undo).Cancel();
    return memory;
  }

 private:
  int device_;
  std::optional<std::size_t> headroom_;
};

}  // namespace
}  // namespace detail

host_resource::host_resource()
    : resource_handle{detail::layer_share::make<detail::interchangeable_layer<layer_type>>(
          "host", std::make_unique<detail::pageable_source>(), any_device, access)} {}

system_resource::system_resource(system_options const& options)
    : resource_handle{detail::make_direct_layer<system_resource, detail::system_source>(
          options.headroom ? "system(headroom=" + options.headroom->describe() + ")" : "system",
          detail::device_or_current(options.device), options.headroom)} {}

}  // namespace millpond
