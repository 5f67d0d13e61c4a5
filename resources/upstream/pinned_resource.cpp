#include "driver/host_memory.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/pinned_resource.hpp>

namespace millpond {
namespace detail {
namespace {

class pinned_source final : public block_source {
 public:
  explicit pinned_source(int device) : device_{device} {}

  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    if (bytes > host_memory_size()) return {};
    return obtain_padded(bytes, alignment, [this](std::size_t size) {
      return active_host_memory().allocate_pinned(device_, size);
    });
  }
  void release(extent& memory) override {
    active_host_memory().free_pinned(device_, pointer_to(memory.begin));
  }
  void explain(shortage& facts) const override { facts.cause = host_shortage(); }

 private:
  int device_;
};

}  // namespace
}  // namespace detail

pinned_resource::pinned_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<pinned_resource, detail::pinned_source>(
          "pinned", detail::device_or_current(device))} {}

}  // namespace millpond
