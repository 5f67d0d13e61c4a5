#include "pools/engine/backing/chunk_backing.hpp"
#include "pools/engine/backing/page_backing.hpp"
#include "pools/engine/backing/region_backing.hpp"
#include "pools/engine/slow_call.hpp"
#include "pools/pool_engine.hpp"
#include "upstream/reset_survival.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/report.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <absl/strings/str_cat.h>

#include <utility>

namespace millpond::detail {
namespace {

std::unique_ptr<backing> make_backing(pool_state& pool, layer* upstream,
                                      engine_options const& options) {
  if (options.region_size) {
    return make_region_backing(pool, upstream, options.region, *options.region_size);
  }
  if (options.chunk_size == 0 && dynamic_cast<virtual_layer*>(upstream) != nullptr) {
    return make_page_backing(pool);
  }
  return make_chunk_backing(pool, *upstream, options.chunk_size);
}

bool has_unfenced_work(slow_call const& call) noexcept {
  return unfenced_bytes(call) != 0 || call.pool().sum(&lane::live_bytes) != 0;
}

graph_hold_ptr graph_in_the_way(slow_call const& call) {
  pool_state const& pool = call.pool();
  if (graph_hold_ptr graph = pool.branches.any_graph()) return graph;
  if (graph_hold_ptr graph = pool.waiting.any_graph()) return graph;
  for (auto const& entry : pool.notes) {
    if (graph_hold_ptr graph = entry.second.live_graph()) return graph;
  }
  if (!has_unfenced_work(call)) return nullptr;
  while (std::optional<int> const device = pool.capturing_device()) {
    if (graph_hold_ptr graph = capture_in_progress(*device)) return graph;
  }
  return nullptr;
}

/// Returns a graph that must be released first, or null once nothing uses the pool's memory.
graph_hold_ptr wait_for_all_work(pool_state& pool) {
  slow_call call{pool, stream_ref::none(), no_stream_id};
  drain_all_lanes(call);
  pool.collect(true);
  if (graph_hold_ptr graph = graph_in_the_way(call)) return graph;
  pool.collect(true);  // what a graph released just now was behind
  // Unmapping waits for nothing, so here the device fence is not optional.
  if (has_unfenced_work(call)) {
    for (fence const& each : pool.fence_devices()) each.wait_on_host();
  }
  settle_backlog(call, true);
  return nullptr;
}

}  // namespace

int device_of_pool(layer const* upstream) {
  if (upstream != nullptr && upstream->device() != any_device) return upstream->device();
  return active_driver().current_device();
}

pool_engine::pool_engine(layer_share upstream, engine_options options)
    : layer{device_of_pool(upstream.get()), upstream ? upstream->access() : options.region_access},
      perishable_layer{device(), upstream && outlasts_resets(*upstream)},
      name_{std::move(options.name)},
      upstream_{std::move(upstream)},
      identify_{device()},
      smallest_block_{options.smallest_block},
      max_size_{options.max_size},
      state_{device(), options.max_size, options.device_fence},
      backing_{make_backing(state_, upstream_.get(), options)} {
  large_block_size_ = backing_->large_block_size();
}

std::vector<layer*> pool_engine::upstreams() const {
  if (!upstream_) return {};
  return {upstream_.get()};
}

void pool_engine::trim() {
  if (!backing_->can_shrink()) return;
  {
    slow_call call{state_, stream_ref::none(), no_stream_id};
    drain_all_lanes(call);
    state_.collect(true);
    if (state_.may_fence_device && unfenced_bytes(call) != 0) fence_whole_device(call);
    settle_backlog(call, false);
    backing_->release_idle(call);
  }
  upstream_->trim();
}

void pool_engine::set_cap(std::optional<std::size_t> cap) {
  std::unique_lock lock{state_.mutex};
  state_.cap = cap ? std::min(*cap, max_size_.value_or(max_request)) : max_size_;
  bool const is_full = state_.room_under_cap() == 0;
  lock.unlock();
  if (is_full) trim();
}

void pool_engine::retire() noexcept {
  bool outlives_owners = false;
  auto const quiesce = [&] {
    while (graph_hold_ptr const graph = wait_for_all_work(state_)) {
      outlives_owners = graph->when_released([this] { retire(); });
      if (outlives_owners) return;
    }
  };
  if (!attempt(quiesce)) attempt({.report = "waiting for a pool's work to end"}, quiesce);
  if (outlives_owners) return;
  if (std::size_t const leaked = state_.sum(&lane::live_bytes)) {
    attempt([&] {
      send_report({report_kind::leak, absl::StrCat("\"", describe(), "\" was destroyed with ",
                                                   format_bytes(leaked), " still allocated")});
    });
  }
  delete this;
}

}  // namespace millpond::detail
