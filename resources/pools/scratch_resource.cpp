#include "core/reporting.hpp"
#include "core/spin_lock.hpp"
#include "ordering/deferred_frees.hpp"
#include "ordering/fence.hpp"
#include "ordering/identity.hpp"
#include "ordering/reset_sensitive_layer.hpp"
#include "placement/bump_stack.hpp"
#include "upstream/reset_survival.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/scratch_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

using chunk_list = std::vector<bump_stack::chunk>;
using state = bump_stack::block_state;

void free_chunks(layer& upstream, stream_ref stream, chunk_list const& chunks) noexcept {
  for (bump_stack::chunk const& each : chunks) {
    upstream.deallocate(stream, pointer_to(each.begin), each.bytes, each.alignment);
  }
}

class bump_layer final : public scratch_layer, public reset_sensitive_layer {
 public:
  bump_layer(layer_share upstream, std::optional<stream_ref> stream, scratch_options options)
      : scratch_layer{upstream->device() == any_device ? current_device() : upstream->device(),
                      upstream->access()},
        reset_sensitive_layer{device(), outlasts_resets(*upstream)},
        upstream_{std::move(upstream)},
        chunk_size_{std::min(options.chunk_size, max_request)},
        identify_{device()} {
    if (stream) served_.emplace(*stream);
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    bind_context(device());
    stream_id const id = identify_(stream);
    std::unique_lock lock{lock_};
    if (!serves(stream, id) || !order_reuse()) [[unlikely]] {
      lock.unlock();
      return allocate_upstream(stream, bytes, alignment);
    }
    for (;;) {
      if (!deferred_.empty()) [[unlikely]] {
        take_back_deferred();
      }
      if (address const block = stack_.push(bytes, alignment)) [[likely]] {
        return pointer_to(block);
      }
      memory_usage const now = stack_.usage();
      // A held block keeps all the space below it from use.
      if (deferred_.unfenced_bytes() != 0 &&
          is_too_much_unfenced(now.reserved, 2 * now.peak_live)) {
        wait_for_deferred(lock);
        continue;
      }
      std::size_t const roomy = std::max({bytes, chunk_size_, now.reserved});
      chunk_list const too_small = stack_.take_chunks();
      lock.unlock();
      free_chunks(*upstream_, stream, too_small);
      chunk_list const added =
          new_chunk(stream, roomy, bytes, std::max(alignment, default_alignment));
      absl::Cleanup undo = [&] {
        lock.unlock();
        free_chunks(*upstream_, stream, added);
      };
      lock.lock();
      stack_.add(added.front());
      std::move(undo).Cancel();
    }
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    stream_id const id = identify_(stream);
    std::unique_lock lock{lock_};
    bump_stack::block* const found = stack_.find(address_of(block));
    std::optional<std::size_t> live_bytes;
    if (found != nullptr && found->state == state::live) live_bytes = found->bytes;
    if (live_bytes == bytes) [[likely]] {
      if (id == id_ && !deferred_.has_dependencies(found->begin)) [[likely]] {
        stack_.set_state(*found, state::free);
        needs_fence_ = stream.is_legacy();
      } else {
        defer_free(*found, stream);
      }
      stack_.rewind();
      return;
    }
    bool const is_ours = stack_.contains(address_of(block));
    lock.unlock();
    if (is_ours) {
      report_bad_free(*this, block, bytes, live_bytes);
    } else {
      upstream_->deallocate(stream, block, bytes, alignment);
    }
  }

  [[nodiscard]] bool knows_sizes() const override { return upstream_->knows_sizes(); }
  std::size_t size_of(void* block) noexcept override {
    if (std::scoped_lock const lock{lock_}; stack_.contains(address_of(block))) {
      bump_stack::block const* const found = stack_.find(address_of(block));
      return found != nullptr && found->state == state::live ? found->bytes : 0;
    }
    return upstream_->size_of(block);
  }

  void record_use(void* block, stream_ref stream) override {
    std::unique_lock lock{lock_};
    if (!stack_.contains(address_of(block))) {
      lock.unlock();
      upstream_->record_use(block, stream);
      return;
    }
    bump_stack::block const* const found = stack_.find(address_of(block));
    if (found == nullptr || found->state != state::live) {
      throw std::invalid_argument{"record_use: no live block of the scratch resource starts there"};
    }
    deferred_.dependencies_of(found->begin).add_use(stream, device());
    devices_.add(possible_devices(stream, device()));
  }

  void trim() override {
    give_back_idle_chunks();
    upstream_->trim();
  }
  memory_usage usage() override {
    std::scoped_lock const lock{lock_};
    return stack_.usage();
  }
  [[nodiscard]] std::string name() const override {
    if (chunk_size_ == scratch_options{}.chunk_size) return "scratch";
    return "scratch(chunk=" + memory_amount{chunk_size_}.describe() + ")";
  }
  [[nodiscard]] std::vector<layer*> upstreams() const override { return {upstream_.get()}; }

 protected:
  void retire() noexcept override {
    auto const wait = [this] {
      graph_hold_ptr graph = deferred_.wait_unless_held();
      if (!graph) {
        if (stack_.usage().reserved != 0) wait_for_devices(devices_);
        free_chunks(*upstream_, stream_ref::none(), stack_.take_chunks(true));
      }
      return graph;
    };
    if (!outlives_owners(wait, [this] { retire(); })) delete this;
  }

 private:
  bool serves(stream_ref stream, stream_id id) {
    if (id_ != 0) [[likely]] {
      return id == id_;
    }
    if (id == 0 || stream.is_none() || (served_ && served_->ref() != stream)) return false;
    if (stream.is_default()) active_driver().check_default_streams();
    stream_ = locate(stream, device());
    if (!served_) served_.emplace(stream);
    devices_.add(stream_.device);
    id_ = id;
    return true;
  }

  /// As `stream_cache::order_reuse`.
  bool order_reuse() noexcept {
    if (!needs_fence_) [[likely]] {
      return true;
    }
    std::optional<fence> renewed = fence::try_after(stream_, std::exchange(last_fence_, {}));
    if (renewed) last_fence_ = std::move(*renewed);
    needs_fence_ = !renewed;
    return !needs_fence_;
  }

  void* allocate_upstream(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    for (bool retried = false;; retried = true) {
      try {
        return upstream_->allocate(stream, bytes, alignment);
      } catch (out_of_memory& error) {
        if (!retried && give_back_idle_chunks()) continue;
        error.set_stack(describe());
        throw;
      }
    }
  }

  chunk_list new_chunk(stream_ref stream, std::size_t roomy, std::size_t least,
                       std::size_t alignment) {
    scoped_tag const untagged{memory_tag{}};  // the chunk outlasts the caller's tag
    chunk_list made{{0, roomy, alignment}};
    for (bump_stack::chunk& tried = made.front();; tried.bytes = std::max(least, tried.bytes / 4)) {
      try {
        tried.begin = address_of(allocate_upstream(stream, tried.bytes, alignment));
        return made;
      } catch (out_of_memory const&) {
        if (tried.bytes == least) throw;
      }
    }
  }

  void defer_free(bump_stack::block& freed, stream_ref stream) noexcept {
    stack_.set_state(freed, state::held);
    devices_.add(possible_devices(stream, device()));
    if (auto ticket = deferred_.ticket_for(freed.begin)) {
      auto& [block, bytes, behind] = ticket.mapped();
      block = freed.begin;
      bytes = freed.bytes;
      behind.add_free(stream, device());
      deferred_.defer(std::move(ticket));
    } else if (wait_in_place_of_deferring(stream, device())) {
      stack_.set_state(freed, state::free);
    }
  }

  /// Takes blocks from `next()` until it has none.
  void take_back(auto next) {
    absl::Cleanup const rewind = [this] { stack_.rewind(); };
    while (auto ticket = next())
      stack_.set_state(*stack_.find(ticket.mapped().memory), state::free);
  }

  /// Inside a call on the stream, which waits for the others' fences.
  void take_back_deferred() {
    constexpr std::size_t queues_to_poll = 4;
    take_back([this] { return deferred_.collect_own(id_); });
    if (deferred_.fenced_bytes() != 0 && may_touch(stream_)) {
      take_back([this] { return deferred_.inherit(stream_, [](address) { return true; }); });
    }
    deferred_.poll(queues_to_poll);
    take_back([this] { return deferred_.collect(); });
  }

  void wait_for_deferred(std::unique_lock<spin_lock>& lock) {
    deferred_.poll();
    dependencies const pending = deferred_.pending_work(true);
    lock.unlock();
    pending.wait();
    lock.lock();
    deferred_.poll();
    take_back([this] { return deferred_.collect(); });
  }

  /// From outside a call on the stream, whose frees are all unfenced. Returns whether there were
  /// any.
  bool give_back_idle_chunks() {
    std::unique_lock lock{lock_};
    wait_for_deferred(lock);
    chunk_list const idle = stack_.take_chunks();
    device_set const devices = devices_;
    lock.unlock();
    if (idle.empty()) return false;

    absl::Cleanup put_back = [&] {
      lock.lock();
      for (bump_stack::chunk const& each : idle) attempt([&] { stack_.add(each); });
    };
    wait_for_devices(devices);
    std::move(put_back).Cancel();
    free_chunks(*upstream_, stream_ref::none(), idle);
    return true;
  }

  layer_share upstream_;
  std::size_t chunk_size_;
  stream_identifier identify_;

  spin_lock lock_;
  std::optional<stream_share> served_;  // these three are set once
  stream_id id_ = 0;
  device_stream stream_{};
  device_set devices_;  // of the streams that have used its blocks
  bool needs_fence_ = false;
  fence last_fence_;  // kept for its event
  bump_stack stack_;
  deferred_frees<address> deferred_;
};

}  // namespace

layer_share scratch_layer::make(layer_share upstream, std::optional<stream_ref> stream,
                                scratch_options options) {
  return layer_share::make<bump_layer>(std::move(upstream), stream, options);
}

}  // namespace millpond::detail
