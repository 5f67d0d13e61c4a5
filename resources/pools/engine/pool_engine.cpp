// A pool's making, its end, and the calls that name no stream.

#include "pools/engine/pool_engine.hpp"

#include "placement/invariant.hpp"
#include "pools/engine/backing/backing.hpp"
#include "upstream/reset_survival.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/report.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <utility>

namespace millpond::detail {
namespace {

std::unique_ptr<backing> make_backing(central_heap& heap, layer* upstream,
                                      engine_options const& options) {
  if (options.region_size) {
    return make_region_backing(heap, upstream, options.region, *options.region_size);
  }
  if (options.chunk_size == 0 && dynamic_cast<virtual_layer*>(upstream) != nullptr) {
    return make_page_backing(heap);
  }
  return make_chunk_backing(heap, *upstream, options.chunk_size);
}

/// Returns a graph that must be released first, or null once nothing uses the pool's memory.
graph_hold_ptr wait_for_all_work(central_heap& heap) {
  heap_guard const lock{heap};
  heap.flush_all(flush_depth::unfenced, nullptr, false);
  heap.captures().defer_all();
  if (graph_hold_ptr graph = heap.deferred().wait_unless_held()) return graph;
  if (heap.live_bytes() != 0) wait_for_devices(heap.devices());
  return nullptr;
}

}  // namespace

int device_of_pool(layer const* upstream) {
  if (upstream != nullptr && upstream->device() != any_device) return upstream->device();
  return active_driver().current_device();
}

pool_engine::pool_engine(layer_share upstream, engine_options options)
    : layer{device_of_pool(upstream.get()), upstream ? upstream->access() : options.region_access},
      reset_sensitive_layer{device(), upstream && outlasts_resets(*upstream)},
      name_{std::move(options.name)},
      upstream_{std::move(upstream)},
      identify_{device()},
      smallest_block_{options.smallest_block},
      max_size_{options.max_size},
      heap_{device(), options.budget ? options.budget : std::make_shared<pool_budget>(max_size_),
            options.device_fence},
      backing_{make_backing(heap_, upstream_.get(), options)},
      refills_{.source = backing_.get()} {
  large_block_size_ = backing_->large_block_size();
}

std::vector<layer*> pool_engine::upstreams() const {
  if (!upstream_) return {};
  return {upstream_.get()};
}

void pool_engine::reserve(std::size_t bytes) {
  {
    requester call{heap_, stream_ref::none(), no_stream_id};
    // Under a cap, the last part of a page cannot be had.
    std::size_t const most = align_down(heap_.cap().value_or(max_request), backing_->growth_step());
    std::size_t const size = std::min(align_up(std::min(bytes, max_request), granule), most);
    if (size == 0) return;
    large_block_size_ = 0;  // small blocks must come from it too
    if (range* const block = refill{call, refills_, {{size, granule, large_zone}}}.run()) {
      heap_.free_list().add(*block);
      heap_.counts().peak_live = 0;
      return;
    }
  }
  throw_out_of_memory(bytes);
}

void pool_engine::trim() {
  if (!backing_->can_shrink()) return;
  {
    requester call{heap_, stream_ref::none(), no_stream_id};
    bool const may_wait = heap_.may_wait_for_device();
    heap_.flush_all(may_wait ? flush_depth::unfenced : flush_depth::fenced, call.cache(), true);
    dependencies const pending = heap_.deferred().pending_work(may_wait);
    call.unlocked([&] { pending.wait(); });
    heap_.collect();
    heap_.counts().peak_live = heap_.live_bytes();
    backing_->release_idle(call);
  }
  upstream_->trim();
}

void pool_engine::set_cap(std::optional<std::size_t> cap) {
  {
    heap_guard const lock{heap_};
    heap_.set_cap(cap ? std::min(*cap, max_size_.value_or(max_request)) : max_size_);
    if (heap_.room_under_cap() != 0) return;
  }
  trim();
}

memory_usage pool_engine::usage() {
  heap_guard const lock{heap_};
  return heap_.usage();
}

void pool_engine::reset_peaks() {
  heap_guard const lock{heap_};
  heap_.reset_peaks();
}

std::vector<std::span<std::byte>> pool_engine::idle_ranges() {
  heap_guard const lock{heap_};
  return heap_.idle_ranges();
}

std::size_t pool_engine::shortages() {
  heap_guard const lock{heap_};
  return refills_.shortages;
}

void pool_engine::validate() {
  heap_guard const lock{heap_};
  backing_->validate();
  heap_.validate(smallest_block_);
  require(!max_size_ || heap_.budget()->reserved <= *max_size_, "the pool is under its maximum");
}

void pool_engine::throw_out_of_memory(std::size_t bytes) {
  shortage facts{.stack = describe(), .requested = bytes};
  attempt([&] { facts.device_free = active_driver().free_memory(device()); });

  heap_guard const lock{heap_};
  facts.live = heap_.live_bytes();
  facts.reserved = heap_.budget()->reserved;
  facts.cap = heap_.cap();
  std::vector<std::string> causes;
  if (std::size_t const held = heap_.captures().bytes() + heap_.deferred().graph_bytes()) {
    causes.push_back(absl::StrCat("graphs hold ", format_bytes(held), " that has been freed"));
  }
  if (std::size_t const unfenced = heap_.unfenced_bytes(nullptr);
      unfenced != 0 && !heap_.may_wait_for_device()) {
    causes.push_back(absl::StrCat("device_fence=false leaves ", format_bytes(unfenced),
                                  " idle on the streams that freed it"));
  }
  if (std::string refusal = backing_->last_refusal(); !refusal.empty()) {
    causes.push_back(std::move(refusal));
  }
  facts.cause = absl::StrJoin(causes, "; ");
  throw out_of_memory{std::move(facts)};
}

void pool_engine::retire() noexcept {
  if (outlives_owners([this] { return wait_for_all_work(heap_); }, [this] { retire(); })) return;
  attempt([this] {
    if (std::size_t const leaked = pool_engine::usage().live) {
      send_report({report_kind::leak, absl::StrCat("\"", describe(), "\" was destroyed with ",
                                                   format_bytes(leaked), " still allocated")});
    }
  });
  delete this;
}

}  // namespace millpond::detail
