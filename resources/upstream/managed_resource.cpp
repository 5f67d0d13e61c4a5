#include "driver/host_memory.hpp"
#include "upstream/context_source.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/managed_resource.hpp>

namespace millpond {
namespace detail {
namespace {

class managed_source final : public context_source {
 public:
  using context_source::context_source;

  void explain(shortage& facts) const override {
    facts.device_free = active_driver().free_memory(device());
    facts.cause = host_shortage();
  }

 private:
  void* allocate(std::size_t bytes) override {
    // CUDA would promise more than could ever be touched.
    if (bytes > active_driver().properties(device()).total_memory + host_memory_size())
      return nullptr;
    return active<host_memory>().allocate_managed(device(), bytes);
  }
  void free(void* block) override { active<host_memory>().free_managed(device(), block); }
};

}  // namespace
}  // namespace detail

managed_resource::managed_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<managed_resource, detail::managed_source>(
          "managed", detail::device_or_current(device))} {}

}  // namespace millpond
