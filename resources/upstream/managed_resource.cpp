#include "driver/host_memory.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/managed_resource.hpp>

namespace millpond {
namespace detail {
namespace {

class managed_source final : public block_source {
 public:
  explicit managed_source(int device) : device_{device} {}

  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    // CUDA would promise more than could ever be touched.
    if (bytes > active_driver().properties(device_).total_memory + host_memory_size()) return {};
    return obtain_padded(bytes, alignment, [this](std::size_t size) {
      return active_host_memory().allocate_managed(device_, size);
    });
  }
  void release(extent& memory) override {
    active_host_memory().free_managed(device_, pointer_to(memory.begin));
  }
  void explain(shortage& facts) const override {
    facts.device_free = active_driver().free_memory(device_);
    facts.cause = host_shortage();
  }

 private:
  int device_;
};

}  // namespace
}  // namespace detail

managed_resource::managed_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<managed_resource, detail::managed_source>(
          "managed", detail::device_or_current(device))} {}

}  // namespace millpond
