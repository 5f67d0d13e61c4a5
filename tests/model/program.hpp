#pragma once

#include "model/world.hpp"

#include <millpond/ordering/graph_group.hpp>

#include <random>

namespace millpond::test {

/// One thread of a `world`. It drives the resource as a correct program would, at random.
class program {
 public:
  program(world& shared, std::uint64_t seed);

  [[nodiscard]] event_counts run(std::size_t operations);

 private:
  /// One graph, or a group of them, always launched in order on one stream.
  struct launchable {
    actor_ptr launcher;
    int device;
    std::optional<graph_group> group;
    std::vector<graph> executables;
    std::vector<block> outputs;  // allocated in a capture and not yet freed
    std::vector<block> held;     // all that the graphs touch
  };

  [[nodiscard]] std::size_t below(std::size_t bound) { return random_() % bound; }
  [[nodiscard]] bool one_in(std::size_t bound) { return below(bound) == 0; }
  void count(event kind) { ++counts_.of(kind); }

  [[nodiscard]] actor_ptr make_stream(int device);
  [[nodiscard]] actor_ptr make_actor();
  [[nodiscard]] actor_ptr const& any_actor();
  [[nodiscard]] block& any_block() { return blocks_[below(blocks_.size())]; }
  [[nodiscard]] block take_any(std::vector<block>& blocks);

  // program.cpp
  void step();
  void step_on_streams();
  [[nodiscard]] std::optional<block> allocate(actor_ptr const& user, stream_ref stream);
  void release(block const& freed, stream_ref stream);
  void check_and_release(block const& freed);
  void free_any();
  static void hand_over(block& moved, actor_ptr const& to);
  void share_with_another_stream(block& shared);
  void grow(block& grown);
  void trade_with_another_thread();
  void work_from_the_other_device();
  void trim_or_change_cap();
  void check_refusal(std::size_t bytes);

  // program_graphs.cpp
  void capture();
  void fill_capture(launchable& target, std::array<actor_ptr, 2> const& branches,
                    std::optional<block> const& late);
  void act_on_graph();
  void release_outputs(launchable& owner);
  void forget_dead_graphs();

  // program_sleep.cpp
  [[nodiscard]] memory_tag any_tag();
  void sleep_and_wake();
  void allocate_beside_sleeper();
  void discard_a_block();

  world& world_;
  std::mt19937_64 random_;
  std::vector<actor_ptr> actors_;
  std::vector<block> blocks_;
  std::optional<memory_tag> asleep_;  // while other tags are awake
  std::vector<block> made_meanwhile_;
  std::vector<launchable> graphs_;
  std::vector<block> held_by_dead_graphs_;       // until their launches have been waited for
  std::vector<block> freed_after_invalidation_;  // live while the capture lasts
  event_counts counts_{};
};

}  // namespace millpond::test
