#pragma once

#include "support/test_device.hpp"

#include <millpond/core/resource_ref.hpp>
#include <millpond/ordering/stream.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace millpond::test {

struct model_options {
  std::size_t largest_block;
  /// With these two, a failure is checked against the promise about fragmentation.
  std::size_t cap = 0;
  std::size_t page_size = 0;
  /// Run after every few operations.
  std::function<void()> validate = [] {};
};

/// Drives a resource as a correct program would, at random, on the simulated device. It keeps a
/// plain map of the blocks, to catch overlaps and false failures, and has every use of a block
/// write or read it, so that the device catches two uses that nothing orders.
class model {
 public:
  model(any_resource const& tested, model_options options, std::uint64_t seed);

  /// Ends with everything freed. Returns what went wrong.
  [[nodiscard]] std::vector<std::string> run(std::size_t operations);

  [[nodiscard]] std::size_t refusals() const noexcept { return refusals_; }

 private:
  /// A stream of any kind, destroyed with its last share.
  struct actor {
    raw_stream raw;
    std::optional<stream> owned;
    stream_ref ref = stream_ref::legacy();
  };
  using actor_ptr = std::shared_ptr<actor>;

  struct block {
    char* memory;
    std::size_t bytes;
    std::size_t alignment;
    std::uint8_t value;
    actor_ptr user;          // its work is after every use that `record_use` was not told of
    bool is_shared = false;  // other streams may still be reading it
  };

  struct launchable {
    graph executable;
    actor_ptr launcher;
    std::vector<block> outputs;  // allocated in the capture and not yet freed
    std::vector<block> held;     // all that the graph touches
  };

  [[nodiscard]] std::size_t below(std::size_t bound);
  [[nodiscard]] actor_ptr make_actor(bool can_capture);
  [[nodiscard]] actor_ptr any_actor();
  [[nodiscard]] block take_any(std::vector<block>& blocks);

  void step();
  [[nodiscard]] std::optional<block> allocate(actor_ptr const& user, stream_ref stream,
                                              bool in_capture);
  void release(block const& freed, stream_ref stream);
  void hand_over(block& moved, actor_ptr const& to);
  void share_with_another_stream(block& shared);
  void grow(block& grown);
  void capture();
  void act_on_graph();
  void forget_dead_graphs();

  void note_live(block const& added);
  void check_refusal(std::size_t bytes);

  any_resource tested_;
  model_options options_;
  std::mt19937_64 random_;
  std::vector<actor_ptr> actors_;
  std::vector<block> blocks_;
  std::vector<launchable> graphs_;
  std::vector<block> held_by_dead_graphs_;  // until their launches have been waited for
  std::map<char*, std::size_t> live_;
  std::vector<std::string> faults_;
  std::size_t refusals_ = 0;
};

}  // namespace millpond::test
