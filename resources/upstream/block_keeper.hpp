#pragma once

#include "ordering/claims.hpp"
#include "upstream/block_source.hpp"

#include <millpond/core/layer.hpp>

#include <map>
#include <memory>
#include <mutex>

namespace millpond::detail {

/// Makes a source of memory safe for streams and graphs, and keeps its accounts. A free waits on
/// the host, unless the source is an ordered one. A block that cannot go back then (a graph uses
/// it, or a call failed) is parked until it can, and parked blocks keep this object alive.
class block_keeper : public std::enable_shared_from_this<block_keeper> {
 public:
  /// `device` may be `any_device`.
  block_keeper(std::unique_ptr<block_source> source, int device)
      : source_{std::move(source)},
        ordered_{dynamic_cast<ordered_source*>(source_.get())},
        device_{device} {}

  // `owner` is the layer that errors and reports name.

  [[nodiscard]] void* allocate(layer const& owner, stream_ref stream, std::size_t bytes,
                               std::size_t alignment);
  void deallocate(layer const& owner, stream_ref stream, void* block, std::size_t bytes) noexcept;
  void record_use(layer const& owner, void* block, stream_ref stream);
  void trim();
  [[nodiscard]] memory_usage usage();

  [[nodiscard]] bool has(void* block);
  /// Takes over a live block of another keeper with the same kind of source, if it has that block.
  bool adopt(block_keeper& other, void* block) noexcept;
  void adopt_all(block_keeper& other) noexcept;

  /// The owner is going. Its live blocks may be in use, so they are reported and left allocated.
  void abandon(std::string const& owner) noexcept;

 private:
  struct record {
    extent memory;
    std::size_t bytes = 0;
    graph_hold_ptr made_in;              // the capture that allocated it, if any
    claims users;                        // beside the work of the stream that frees it
    std::uint64_t unfenced_devices = 0;  // a bit for each with work that no other fence covers

    void mark_unfenced(int device) noexcept { unfenced_devices |= std::uint64_t{1} << device; }
  };
  // Its nodes pass from `live_` to `parked_`, so a free needs no host memory.
  using table = std::map<address, record>;

  /// Both keepers are locked.
  void move_from(block_keeper& other, table::iterator block) noexcept;
  /// The device that a default stream means, beside the current one.
  [[nodiscard]] int home_device() const;
  [[nodiscard]] examined_stream examine(stream_ref stream) const;
  /// False if the block must be parked.
  [[nodiscard]] bool give_back(record& freed, stream_ref stream);
  /// The stream of a free, if it is one that can be waited for.
  [[nodiscard]] std::optional<device_stream> note_last_user(record& freed, stream_ref stream) const;
  void release(record& freed, std::optional<device_stream> in_order_on = std::nullopt);
  /// Releases the parked blocks that no graph holds. Unfenced ones need `may_fence_devices`.
  void release_parked(bool may_fence_devices);
  /// Tries again after `graph` has gone.
  void release_parked_after(graph_hold& graph);

  std::unique_ptr<block_source> source_;
  ordered_source* ordered_;  // null unless it is one
  int device_;

  std::mutex parked_mutex_;  // taken first, and held over the source's calls
  table parked_;
  bool is_abandoned_ = false;

  std::mutex mutex_;
  table live_;
  memory_usage usage_;
};

}  // namespace millpond::detail
