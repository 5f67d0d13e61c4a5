#pragma once

#include "upstream/allocation_registry.hpp"

#include <list>
#include <mutex>
#include <string>

namespace millpond::detail {

/// The upstreams of one kind on one device, such as every `cuda_resource{0}`. Each keeps its own
/// accounts, but any can free a block of another, even of one that has been destroyed.
class equal_resources {
 public:
  /// Lasts until the process ends.
  [[nodiscard]] static equal_resources& of(std::string const& name, int device);

  void join(allocation_registry& registry);
  /// Keeps its live blocks for the others.
  void leave(allocation_registry& registry) noexcept;
  /// Gives `registry` the live block that starts there, whichever of them has it.
  void bring(allocation_registry& registry, void* block) noexcept;

 private:
  std::mutex mutex_;  // taken before a registry's
  std::list<allocation_registry*> registries_;
  allocation_registry of_destroyed_{nullptr, any_device};
};

}  // namespace millpond::detail
