#include "driver/host_memory.hpp"
#include "upstream/context_source.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/pinned_resource.hpp>

namespace millpond {
namespace detail {
namespace {

class pinned_source final : public context_source {
 public:
  using context_source::context_source;

  void explain(shortage& facts) const override { facts.cause = host_shortage(); }

 private:
  void* allocate(std::size_t bytes) override {
    if (bytes > host_memory_size()) return nullptr;
    return active<host_memory>().allocate_pinned(device(), bytes);
  }
  void free(void* block) override { active<host_memory>().free_pinned(device(), block); }
};

}  // namespace
}  // namespace detail

pinned_resource::pinned_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<pinned_resource, detail::pinned_source>(
          "pinned", detail::device_or_current(device))} {}

}  // namespace millpond
