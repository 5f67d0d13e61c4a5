#include "upstream/block_keeper.hpp"

#include "core/reporting.hpp"
#include "ordering/captures.hpp"

#include <millpond/core/report.hpp>
#include <millpond/core/units.hpp>

#include <absl/strings/str_format.h>

#include <algorithm>
#include <stdexcept>

namespace millpond::detail {
namespace {

void wait_for_devices(int only) {
  for (int device = 0; device < active_driver().device_count(); ++device) {
    if (only == any_device || only == device) fence::after_device(device).wait_on_host();
  }
}

}  // namespace

void* block_keeper::allocate(layer const& owner, stream_ref stream, std::size_t bytes,
                             std::size_t alignment) {
  table staging;
  table::node_type node = staging.extract(staging.emplace(0, record{.bytes = bytes}).first);
  record& made = node.mapped();
  if (!stream.is_none() && made.users.add_graph_of(locate_for_caller(stream))) {
    made.made_in = made.users.graphs.front();
  }

  std::optional<extent> memory = source_->obtain(bytes, alignment);
  if (!memory) {
    trim();
    memory = source_->obtain(bytes, alignment);
  }
  if (!memory) {
    memory_usage const now = usage();
    shortage facts{owner.describe(), bytes, now.live, now.reserved};
    source_->explain(facts);
    throw out_of_memory{std::move(facts)};
  }

  made.memory = *memory;
  address const block = node.key() = align_up(memory->begin, alignment);
  std::scoped_lock const lock{mutex_};
  live_.insert(std::move(node));
  usage_.peak_live = std::max(usage_.peak_live, usage_.live += bytes);
  usage_.peak_reserved = std::max(usage_.peak_reserved, usage_.reserved += memory->bytes);
  return pointer_to(block);
}

void block_keeper::deallocate(layer const& owner, stream_ref stream, void* block,
                              std::size_t bytes) noexcept {
  std::unique_lock lock{mutex_};
  auto const found = live_.find(address_of(block));
  if (found == live_.end() || found->second.bytes != bytes) {
    auto const live_bytes =
        found == live_.end() ? std::nullopt : std::optional{found->second.bytes};
    lock.unlock();
    report_bad_free(owner, block, bytes, live_bytes);
    return;
  }
  table::node_type node = live_.extract(found);
  usage_.live -= bytes;
  lock.unlock();

  record& freed = node.mapped();
  if (!report_if_throws("waiting for a freed block's work",
                        [&] { wait_for_users(freed, stream); })) {
    freed.users.is_unfenced = true;
  }
  graph_hold_ptr const graph = freed.users.live_graph();
  if (!graph && !freed.users.is_unfenced &&
      report_if_throws("freeing a block", [&] { release(freed); })) {
    return;
  }
  {
    std::scoped_lock const parked_lock{parked_mutex_};
    parked_.insert(std::move(node));
  }
  if (graph) report_if_throws("freeing a graph's block", [&] { release_parked_after(*graph); });
}

void block_keeper::record_use(layer const& owner, void* block, stream_ref stream) {
  block_users added;
  if (!stream.is_none()) added.add(stream, active_driver().current_device());
  std::scoped_lock const lock{mutex_};
  auto const found = live_.find(address_of(block));
  if (found == live_.end()) {
    throw std::invalid_argument{
        absl::StrFormat("record_use: no live block of \"%s\" starts at %p", owner.name(), block)};
  }
  found->second.users.add(added);
}

void block_keeper::trim() { release_parked(true); }

memory_usage block_keeper::usage() {
  std::scoped_lock const lock{mutex_};
  return usage_;
}

void block_keeper::abandon(std::string const& owner) noexcept {
  report_if_throws("freeing a resource's last blocks", [&] {
    if (!live_.empty()) {
      send_report({report_kind::leak,
                   absl::StrFormat("\"%s\" was destroyed with %d live blocks of %s in all", owner,
                                   live_.size(), format_bytes(usage().live))});
    }
    {
      std::scoped_lock const lock{parked_mutex_};
      is_abandoned_ = true;
    }
    release_parked(true);
  });
}

void block_keeper::wait_for_users(record& freed, stream_ref stream) const {
  block_users& users = freed.users;
  if (!stream.is_none()) {
    driver& calls = active_driver();
    device_stream const located = locate_for_caller(stream);
    capture_status const status = calls.capture_of(located).status;
    if (status == capture_status::none) {
      calls.synchronize(located);
      // A default stream with another device current may be meant as either device's.
      if (stream.is_default() && device_ != any_device && device_ != located.device) {
        users.add(stream, device_);
      }
    } else {
      // The stream cannot be asked about its work from before the capture.
      bool const is_held = status == capture_status::active && users.add_graph_of(located);
      users.is_unfenced = !is_held || users.graphs.size() > 1 || !freed.made_in;
    }
  }
  users.fence_streams();
  for (fence const& pending : users.fences) pending.wait_on_host();
  users.fences.clear();
}

void block_keeper::release(record& freed) {
  source_->release(freed.memory);
  std::scoped_lock const lock{mutex_};
  usage_.reserved -= freed.memory.bytes;
}

void block_keeper::release_parked(bool may_fence_devices) {
  graph_hold_ptr awaited;  // with no owner, nothing else would try again
  {
    std::scoped_lock const lock{parked_mutex_};
    bool has_fenced = false;
    for (auto next = parked_.begin(); next != parked_.end();) {
      auto const parked = next++;
      block_users const& users = parked->second.users;
      graph_hold_ptr obstacle = users.live_graph();
      if (!obstacle && users.is_unfenced && !has_fenced) {
        if (!may_fence_devices && !is_abandoned_) continue;
        obstacle = capture_in_progress();
        if (!obstacle) wait_for_devices(device_);
        has_fenced = !obstacle;
      }
      if (!obstacle) {
        release(parked->second);
        parked_.erase(parked);
      } else if (is_abandoned_) {
        awaited = obstacle;
      }
    }
  }
  if (awaited) release_parked_after(*awaited);
}

void block_keeper::release_parked_after(graph_hold& graph) {
  if (!graph.when_released([self = shared_from_this()] { self->release_parked(false); })) {
    release_parked(false);
  }
}

}  // namespace millpond::detail
