#pragma once

#include "upstream/block_keeper.hpp"

#include <list>
#include <mutex>
#include <string>

namespace millpond::detail {

/// The upstreams of one kind on one device, such as every `cuda_resource{0}`. Each keeps its own
/// accounts, but any can free a block of another, even of one that has been destroyed.
class twins {
 public:
  /// Lasts until the process ends.
  [[nodiscard]] static twins& of(std::string const& name, int device);

  void join(block_keeper& keeper);
  /// Keeps its live blocks for the others.
  void leave(block_keeper& keeper) noexcept;
  /// Gives `keeper` the live block that starts there, whichever twin has it.
  void bring(block_keeper& keeper, void* block) noexcept;

 private:
  std::mutex mutex_;  // taken before a keeper's
  std::list<block_keeper*> keepers_;
  block_keeper orphans_{nullptr, any_device};
};

}  // namespace millpond::detail
