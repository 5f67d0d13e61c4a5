#pragma once

#include "core/block_map.hpp"
#include "pools/engine/pool_engine.hpp"
#include "pools/sleep/sleep_state.hpp"

#include <millpond/core/tag.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <atomic>
#include <memory>
#include <mutex>

namespace millpond::detail {

/// The layer of `pool`. It is itself the engine of the untagged blocks, and where it maps pages it
/// keeps a further engine for each tag, all under one cap.
class tagged_pool final : public pool_engine, public pool_layer {
 public:
  tagged_pool(layer_share upstream, engine_options options);

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override;
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override;
  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override;
  [[nodiscard]] std::size_t size_of(void* block) noexcept override;
  [[nodiscard]] bool deallocate_unsized(stream_ref stream, void* block) noexcept override;
  void record_use(void* block, stream_ref stream) override;
  void trim() override;
  memory_usage usage() override;
  void prepare(sleep_transaction& change) override;
  [[nodiscard]] bool is_asleep(void* block) noexcept override;

  void reset_peaks() override;
  [[nodiscard]] std::vector<std::span<std::byte>> idle_ranges() override;
  [[nodiscard]] std::size_t shortages() override;
  void validate() override;

 private:
  /// The blocks of one tag. Calls on `engine` name `pool_engine`, as the first is this pool.
  struct part {
    part(memory_tag name, pool_engine& own, layer_share share)
        : tag{name}, engine{own}, keeps_engine{std::move(share)}, sleep{own, name} {}

    memory_tag tag;
    pool_engine& engine;
    layer_share keeps_engine;
    sleep_state sleep;
    std::atomic<part*> next{nullptr};
  };

  [[nodiscard]] bool has_tags() const noexcept {
    return untagged_.next.load(std::memory_order_relaxed) != nullptr;
  }
  template <class Visit>
  void for_each_part(Visit visit) {
    for (part* each = &untagged_; each != nullptr; each = each->next) visit(*each);
  }
  [[nodiscard]] part& part_for(memory_tag tag);
  /// With the block's size, a tagged one is no longer listed afterwards.
  [[nodiscard]] part& part_holding(void* block, std::size_t freed_bytes = 0) noexcept;

  // Not inlined, so that the calls of a program with no tags need no stack frame here.
  [[nodiscard, gnu::noinline]] void* allocate_by_tag(stream_ref stream, std::size_t bytes,
                                                     std::size_t alignment);
  [[gnu::noinline]] void deallocate_by_tag(stream_ref stream, void* block, std::size_t bytes,
                                           std::size_t alignment) noexcept;
  /// Returns `work()`, tried once more after the other parts have given back their idle pages.
  template <class Work>
  auto with_room_for(part const& needy, Work work);

  part untagged_{{}, *this, {}};
  engine_options options_for_tags_;
  std::mutex adding_;
  std::vector<std::unique_ptr<part>> tagged_;  // under `adding_`; others follow `part::next`
  block_map<part*> tagged_blocks_;
};

}  // namespace millpond::detail
