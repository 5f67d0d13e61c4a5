#include "upstream/twins.hpp"

#include "core/immortal.hpp"

#include <map>
#include <utility>

namespace millpond::detail {
namespace {

struct all_twins {
  std::mutex mutex;
  std::map<std::pair<std::string, int>, twins> by_kind;
};

}  // namespace

twins& twins::of(std::string const& name, int device) {
  auto& all = immortal<all_twins>();
  std::scoped_lock const lock{all.mutex};
  return all.by_kind[{name, device}];
}

void twins::join(block_keeper& keeper) {
  std::scoped_lock const lock{mutex_};
  keepers_.push_back(&keeper);
}

void twins::leave(block_keeper& keeper) noexcept {
  std::scoped_lock const lock{mutex_};
  keepers_.remove(&keeper);
  orphans_.adopt_all(keeper);
}

void twins::bring(block_keeper& keeper, void* block) noexcept {
  if (keeper.has(block)) return;
  std::scoped_lock const lock{mutex_};
  for (block_keeper* const twin : keepers_) {
    if (twin != &keeper && keeper.adopt(*twin, block)) return;
  }
  keeper.adopt(orphans_, block);
}

}  // namespace millpond::detail
