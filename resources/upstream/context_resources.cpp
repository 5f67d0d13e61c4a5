// The upstreams whose blocks belong to a device's context: cuda, managed and pinned.

#include "driver/driver.hpp"
#include "driver/host_memory.hpp"
#include "upstream/context_source.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/managed_resource.hpp>
#include <millpond/upstream/pinned_resource.hpp>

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

cuda_resource::cuda_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<cuda_resource, detail::cuda_source>(
          "cuda", detail::device_or_current(device))} {}

managed_resource::managed_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<managed_resource, detail::managed_source>(
          "managed", detail::device_or_current(device))} {}

pinned_resource::pinned_resource(std::optional<int> device)
    : resource_handle{detail::make_direct_layer<pinned_resource, detail::pinned_source>(
          "pinned", detail::device_or_current(device))} {}

}  // namespace millpond
