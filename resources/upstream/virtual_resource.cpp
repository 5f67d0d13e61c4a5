#include "driver/driver.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace millpond {
namespace detail {
namespace {

class virtual_source final : public block_source {
 public:
  explicit virtual_source(int device)
      : device_{device}, granularity_{driver_.properties(device).page_granularity} {
    if (granularity_ == 0) throw_unsupported(device, "has no virtual memory: use \"cuda\"");
  }

  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    std::size_t const size = align_up(bytes, granularity_);
    if (size > driver_.properties(device_).total_memory) return std::nullopt;
    auto const begin = driver_.reserve_addresses(device_, size, std::max(alignment, granularity_));
    if (!begin) return std::nullopt;
    extent memory{*begin, size};
    absl::Cleanup undo = [&] {
      attempt({.report = "undoing a failed mapping", .retry = true}, [&] { release(memory); });
    };

    std::optional<page_handle> const page = driver_.create_page(device_, size);
    if (!page) return std::nullopt;
    // The mapping keeps the page.
    absl::Cleanup const drop_handle = [&] {
      attempt({.report = "releasing a page", .retry = true},
              [&] { driver_.release_page(device_, *page); });
    };
    try {
      driver_.map(device_, memory.begin, size, *page);
      memory.is_mapped = true;
      driver_.grant_access(device_, memory.begin, size);
    } catch (out_of_memory const&) {
      return std::nullopt;
    }
    std::move(undo).Cancel();
    return memory;
  }

  void release(extent& memory) override {
    if (memory.is_mapped) driver_.unmap(device_, memory.begin, memory.bytes);
    memory.is_mapped = false;
    driver_.free_addresses(device_, memory.begin, memory.bytes);
  }

  void explain(shortage& facts) const override { facts.device_free = driver_.free_memory(device_); }

 private:
  driver& driver_ = active_driver();
  int device_;
  std::size_t granularity_;
};

}  // namespace
}  // namespace detail

virtual_resource::virtual_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<virtual_resource, detail::virtual_source>(
          "virtual", detail::device_or_current(device))} {}

}  // namespace millpond
