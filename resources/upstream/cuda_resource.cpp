#include "driver/driver.hpp"
#include "upstream/context_source.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/cuda_resource.hpp>

namespace millpond {
namespace detail {
namespace {

class cuda_source final : public context_source {
 public:
  using context_source::context_source;

  void explain(shortage& facts) const override {
    facts.device_free = active_driver().free_memory(device());
  }

 private:
  void* allocate(std::size_t bytes) override { return active_driver().allocate(device(), bytes); }
  void free(void* block) override { active_driver().free(device(), block); }
};

}  // namespace
}  // namespace detail

cuda_resource::cuda_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<cuda_resource, detail::cuda_source>(
          "cuda", detail::device_or_current(device))} {}

}  // namespace millpond
