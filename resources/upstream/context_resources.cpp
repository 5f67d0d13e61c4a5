// The upstreams whose blocks belong to a device's context: cuda, managed and pinned.

#include "core/huge_page_allocator.hpp"
#include "core/immortal.hpp"
#include "driver/driver.hpp"
#include "driver/host_memory.hpp"
#include "driver/pinned_pages.hpp"
#include "upstream/context_source.hpp"
#include "upstream/direct_layer.hpp"

#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/managed_resource.hpp>
#include <millpond/upstream/pinned_resource.hpp>

#include <map>
#include <mutex>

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

  void explain(shortage& facts) const override { facts.cause = pinning_shortage(); }

 private:
  /// Of all these sources, since equal resources free each other's blocks.
  struct large_blocks {
    std::mutex mutex;
    std::map<address, pinned_pages> by_begin;
  };

  void* allocate(std::size_t bytes) override {
    if (bytes > host_memory_size()) return nullptr;
    host_memory& memory = active<host_memory>();
    if (bytes < huge_page || !memory.pins_in_place(device())) {
      return memory.allocate_pinned(device(), bytes);
    }
    std::optional<pinned_pages> made = pinned_pages::make(device(), bytes, on_fork::shared);
    if (!made) return nullptr;
    address const begin = made->range().begin;
    std::scoped_lock const lock{large_.mutex};
    large_.by_begin.emplace(begin, std::move(*made));
    return pointer_to(begin);
  }
  void free(void* block) override {
    if (!free_if_large(block)) active<host_memory>().free_pinned(device(), block);
  }
  /// A large block may by now have the address of a small one that the reset destroyed.
  void free_after_reset(void* block, std::size_t bytes) override {
    if (bytes >= huge_page) free_if_large(block);
  }

  bool free_if_large(void* block) {
    std::unique_lock lock{large_.mutex};
    auto const found = large_.by_begin.find(address_of(block));
    if (found == large_.by_begin.end()) return false;
    lock.unlock();
    found->second.unpin();
    lock.lock();
    auto const unmapped_after_the_unlock = large_.by_begin.extract(found);
    lock.unlock();
    return true;
  }

  large_blocks& large_ = immortal<large_blocks>();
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
