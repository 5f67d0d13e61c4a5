#include "core/cuda_shutdown.hpp"
#include "core/reporting.hpp"
#include "core/spin_lock.hpp"
#include "ordering/identity.hpp"
#include "ordering/perishable_layer.hpp"
#include "ordering/spoil_capture.hpp"
#include "ordering/stream_state.hpp"
#include "placement/bump_stack.hpp"
#include "pools/scratch_ordering.hpp"
#include "upstream/reset_survival.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/scratch_resource.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>

namespace millpond::detail {
namespace {

using chunk_list = std::vector<bump_stack::chunk>;
using state = bump_stack::block_state;

void free_chunks(layer& upstream, stream_ref stream, chunk_list const& chunks) noexcept {
  stream = stream_state::none_if_lost(stream);
  for (bump_stack::chunk const& each : chunks) {
    upstream.deallocate(stream, pointer_to(each.begin), each.bytes, each.alignment);
  }
}

class bump_layer final : public scratch_layer, public perishable_layer {
 public:
  bump_layer(layer_share upstream, std::optional<stream_ref> stream, scratch_options options)
      : scratch_layer{upstream->device() == any_device ? current_device() : upstream->device(),
                      upstream->access()},
        perishable_layer{device(), outlasts_resets(*upstream)},
        upstream_{std::move(upstream)},
        chunk_size_{std::min(options.chunk_size, max_request)},
        identify_{device()} {
    if (stream) served_.emplace(*stream);
  }
  bump_layer(bump_layer const&) = delete;
  bump_layer& operator=(bump_layer const&) = delete;
  ~bump_layer() override {
    attempt({.report = "freeing a scratch resource", .retry = true}, [&] { give_back(true); });
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    stream_id const id = identify_(stream);
    std::unique_lock lock{lock_};
    if (!serves(stream, id)) [[unlikely]] {
      lock.unlock();
      return allocate_upstream(stream, bytes, alignment);
    }
    for (;;) {
      ordering_.catch_up(timeline_->stream());
      ordering_.make_room(stack_.depth() + 1);
      if (address const block = stack_.push(bytes, alignment)) [[likely]] {
        return pointer_to(block);
      }
      if (free_reusable()) {
        stack_.rewind();
        continue;
      }
      std::size_t const roomy = std::max({bytes, chunk_size_, stack_.usage().reserved});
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
      bool const is_followed = release(*found, stream, id);
      stack_.rewind();
      lock.unlock();
      if (!is_followed) static_cast<void>(spoil_capture(stream, device()));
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
    ordering_.record_use(found->begin, examined_stream{stream, identify_(stream), device()});
  }

  void trim() override {
    give_back(false);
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

 private:
  bool serves(stream_ref stream, stream_id id) {
    if (timeline_) [[likely]] {
      return id == timeline_->id();
    }
    if (id == 0 || stream.is_none() || (served_ && served_->ref() != stream)) return false;
    if (!served_) served_.emplace(stream);
    timeline_.emplace(served_->ref(), id, device());
    return true;
  }

  void* allocate_upstream(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    for (bool retried = false;; retried = true) {
      try {
        return upstream_->allocate(stream, bytes, alignment);
      } catch (out_of_memory& error) {
        if (!retried && give_back(false)) continue;
        error.set_stack(describe());
        throw;
      }
    }
  }

  chunk_list new_chunk(stream_ref stream, std::size_t roomy, std::size_t least,
                       std::size_t alignment) {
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

  /// Returns what `hold` does.
  bool release(bump_stack::block& freed, stream_ref stream, stream_id id) noexcept {
    if (id == timeline_->id() && !ordering_.has_uses()) [[likely]] {
      stack_.set_state(freed, state::free);
      return true;
    }
    bool const is_followed = ordering_.hold(freed.begin, stream, id, *timeline_);
    stack_.set_state(freed, state::held);
    attempt([this] { free_reusable(); });  // or else later
    return is_followed;
  }

  bool free_reusable() {
    std::vector<address> const reusable = ordering_.take_reusable();
    for (address const block : reusable) stack_.set_state(*stack_.find(block), state::free);
    return !reusable.empty();
  }

  /// Chunks that were given back now would be out of reach until a graph had gone.
  [[nodiscard]] bool is_capture_in_the_way() const {
    return timeline_->is_raw() ? is_capture_known(timeline_->stream().device)
                               : is_capturing(stream_state::none_if_lost(served_->ref()), device());
  }

  /// From outside a call on the stream. Returns whether it gave anything: it stays out of a capture
  /// if it can.
  bool give_back(bool all) {
    std::unique_lock lock{lock_};
    if (!timeline_ || (!all && is_capture_in_the_way())) return false;
    unless_cuda_has_shut_down([&] {
      ordering_.cover_unfenced();
      free_reusable();
    });
    stack_.rewind();
    claims behind = ordering_.outstanding(all);
    device_set unknown_work = ordering_.unknown_work();
    chunk_list const idle = stack_.take_chunks(all);
    lock.unlock();
    if (idle.empty()) return false;
    absl::Cleanup put_back = [&] {
      lock.lock();
      for (bump_stack::chunk const& each : idle) attempt([&] { stack_.add(each); });
    };
    // A raw stream may be gone by now. On any other, upstream sees to the order.
    if (timeline_->is_raw()) {
      behind.has_unknown_work = true;
      unknown_work.set(timeline_->stream().device);
    }
    stream_share const stream = timeline_->is_raw() ? stream_share{stream_ref::none()} : *served_;
    when_over(std::move(behind), unknown_work,
              [upstream = upstream_, stream, idle] { free_chunks(*upstream, stream.ref(), idle); });
    std::move(put_back).Cancel();
    return true;
  }

  layer_share upstream_;
  std::size_t chunk_size_;
  stream_identifier identify_;

  spin_lock lock_;
  std::optional<stream_share> served_;  // these two are set once
  std::optional<timeline> timeline_;
  bump_stack stack_;
  scratch_ordering ordering_{device()};
};

}  // namespace

layer_share scratch_layer::make(layer_share upstream, std::optional<stream_ref> stream,
                                scratch_options options) {
  return layer_share::make<bump_layer>(std::move(upstream), stream, options);
}

}  // namespace millpond::detail
