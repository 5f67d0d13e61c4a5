#include "upstream/equal_resources.hpp"

#include "core/immortal.hpp"

#include <map>
#include <utility>

namespace millpond::detail {
namespace {

struct all_kinds {
  std::mutex mutex;
  std::map<std::pair<std::string, int>, equal_resources> by_kind;
};

}  // namespace

equal_resources& equal_resources::of(std::string const& name, int device) {
  auto& all = immortal<all_kinds>();
  std::scoped_lock const lock{all.mutex};
  return all.by_kind[{name, device}];
}

void equal_resources::join(allocation_registry& registry) {
  std::scoped_lock const lock{mutex_};
  registries_.push_back(&registry);
}

void equal_resources::leave(allocation_registry& registry) noexcept {
  std::scoped_lock const lock{mutex_};
  registries_.remove(&registry);
  of_destroyed_.adopt_all(registry);
}

void equal_resources::bring(allocation_registry& registry, void* block) noexcept {
  if (registry.size_of(block) != 0) return;
  std::scoped_lock const lock{mutex_};
  for (allocation_registry* const other : registries_) {
    if (other != &registry && registry.adopt(*other, block)) return;
  }
  registry.adopt(of_destroyed_, block);
}

}  // namespace millpond::detail
