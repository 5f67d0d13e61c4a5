#pragma once

#include "ordering/deferred_frees.hpp"
#include "upstream/block_source.hpp"

#include <millpond/core/layer.hpp>

#include <map>
#include <memory>
#include <mutex>

namespace millpond::detail {

/// Makes a source of memory safe for streams and graphs, and keeps its accounts. A free waits on
/// the host, unless the source is an ordered one. A free that cannot end then (a graph uses the
/// block, or a call failed) is deferred, and graphs keep this object alive.
class allocation_registry : public std::enable_shared_from_this<allocation_registry> {
 public:
  /// `device` may be `any_device`.
  allocation_registry(std::unique_ptr<block_source> source, int device)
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

  /// Zero unless a live block starts there.
  [[nodiscard]] std::size_t size_of(void* block) noexcept;
  /// Takes over a live block of another registry with the same kind of source, if it has that
  /// block.
  bool adopt(allocation_registry& other, void* block) noexcept;
  void adopt_all(allocation_registry& other) noexcept;

  /// The owner is going. Its live blocks may be in use, so they are reported and left allocated.
  void abandon(std::string const& owner) noexcept;

 private:
  /// Each block has its ticket from the start, so a free needs no host memory. Its bytes are those
  /// that were requested.
  using ticket = deferred_frees<extent>::ticket;
  using table = std::map<address, ticket>;

  /// Both registries are locked.
  void move_from(allocation_registry& other, table::iterator block) noexcept;
  /// The stream, if the source can work in order on it.
  [[nodiscard]] std::optional<device_stream> ordered_stream(stream_ref stream) const;
  void release(extent& memory, std::optional<device_stream> in_order_on = std::nullopt);
  /// Releases the deferred frees that no graph holds. It waits for the device if `must_wait`, if
  /// the owner has gone, or if much is unfenced.
  void release_deferred(bool must_wait);
  void release_deferred_after(graph_hold& graph);

  std::unique_ptr<block_source> source_;
  ordered_source* ordered_;  // null unless it is one
  int device_;

  std::mutex deferred_mutex_;  // taken first, and held over the source's calls
  deferred_frees<extent> deferred_;
  bool is_abandoned_ = false;

  std::mutex mutex_;
  table live_;
  memory_usage usage_;
};

}  // namespace millpond::detail
