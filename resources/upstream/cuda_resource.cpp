#include "driver/driver.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/cuda_resource.hpp>

namespace millpond {
namespace detail {
namespace {

class cuda_source final : public block_source {
 public:
  explicit cuda_source(int device) : device_{device} {}

  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    return obtain_padded(bytes, alignment, [this](std::size_t size) {
      return active_driver().allocate(device_, size);
    });
  }
  void release(extent& memory) override { active_driver().free(device_, pointer_to(memory.begin)); }
  void explain(shortage& facts) const override {
    facts.device_free = active_driver().free_memory(device_);
  }

 private:
  int device_;
};

}  // namespace
}  // namespace detail

cuda_resource::cuda_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<cuda_resource, detail::cuda_source>(
          "cuda", detail::device_or_current(device))} {}

}  // namespace millpond
