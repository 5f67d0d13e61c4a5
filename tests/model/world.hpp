#pragma once

#include "model/events.hpp"
#include "support/test_device.hpp"

#include <millpond/core/resource_ref.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/ordering/stream.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

namespace millpond::test {

struct model_options {
  std::size_t largest_block;
  /// With these two, each refusal is checked against the promise about fragmentation.
  std::size_t cap = 0;
  std::size_t page_size = 0;
  bool changes_cap = false;  ///< Of a `pool_resource`, and so the size of its new pages.
  bool sleeps = false;       ///< Blocks get tags, which sleep and wake.
};

/// A stream of any kind, destroyed with its last share.
struct actor {
  raw_stream raw;
  std::optional<stream> owned;
  stream_ref ref = stream_ref::legacy();
  int device = any_device;  ///< For a default stream, the current one.
};
using actor_ptr = std::shared_ptr<actor>;

struct block {
  char* memory;
  std::size_t bytes;
  std::size_t alignment;
  std::uint8_t value;
  actor_ptr user;          ///< Its work is after every use that `record_use` was not told of.
  bool is_shared = false;  ///< Other streams may still be reading it.
  memory_tag tag = current_tag();
};

/// Random programs, one on each thread, that share a resource on the current device. The world
/// keeps a plain map of their blocks, to catch overlaps. Every use of a block writes or reads it,
/// so the simulated device catches two uses that nothing orders.
class world {
 public:
  world(any_resource const& resource, model_options limits, std::size_t threads);

  /// Makes at least that many calls, and ends with everything freed. Returns what went wrong. On
  /// one thread, a seed always makes the same choices.
  [[nodiscard]] std::vector<std::string> run(std::uint64_t seed, std::size_t operations);
  [[nodiscard]] event_counts const& counts() const noexcept { return counts_; }

  // For the programs.
  void note_live(block const& added);
  void note_freed(block const& freed);
  void add_fault(std::string fault);
  /// Leaves a block, whose user no one else has, for another thread; returns one that was left.
  [[nodiscard]] std::optional<block> exchange(block left);

  any_resource const tested;
  model_options const options;
  std::size_t const thread_count;
  int const home_device;
  /// Shared by each step, and held alone to validate and to sleep.
  std::shared_mutex turn;

 private:
  std::mutex mutex_;
  std::map<char*, std::size_t> live_;
  std::optional<block> in_transit_;
  std::vector<std::string> faults_;
  event_counts counts_{};
};

}  // namespace millpond::test
