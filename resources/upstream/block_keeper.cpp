#include "upstream/block_keeper.hpp"

#include "core/format.hpp"
#include "core/reporting.hpp"
#include "ordering/captures.hpp"
#include "ordering/identity.hpp"
#include "ordering/possible_devices.hpp"
#include "ordering/spoil_capture.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/report.hpp>
#include <millpond/core/units.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <stdexcept>

namespace millpond::detail {
namespace {

/// The hold of the graph that `stream` is capturing, or null.
graph_hold_ptr graph_of(device_stream stream) {
  if (!stream_ref{stream.handle}.is_default() && !active_driver().may_be_capturing(stream.handle)) {
    return nullptr;
  }
  return observe_capture(stream).value_or(capture{}).hold;
}

}  // namespace

void* block_keeper::allocate(layer const& owner, stream_ref stream, std::size_t bytes,
                             std::size_t alignment) {
  table staging;
  table::node_type node = staging.extract(staging.emplace(0, record{.bytes = bytes}).first);
  record& made = node.mapped();
  std::optional<device_stream> in_order_on;
  if (!stream.is_none()) {
    device_stream const located = locate_for_caller(stream);
    made.made_in = graph_of(located);
    if (made.made_in) {
      made.users.add(made.made_in);
    } else if (ordered_ != nullptr && located.device == device_) {
      in_order_on = located;
    }
  }

  auto const obtain = [&] {
    return in_order_on ? ordered_->obtain_on(*in_order_on, bytes, alignment)
                       : source_->obtain(bytes, alignment);
  };
  std::optional<extent> memory = obtain();
  if (!memory) {
    trim();
    memory = obtain();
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

  bool is_gone = false;
  if (!attempt({.report = "freeing a block"},
               [&] { is_gone = give_back(node.mapped(), stream); })) {
    static_cast<void>(spoil_capture(stream, device_));  // false only if CUDA does nothing at all
  }
  if (is_gone) return;
  decltype(claims::graphs) graphs;
  attempt([&] { graphs = node.mapped().users.graphs; });  // else the next trim finds it
  {
    std::scoped_lock const parked_lock{parked_mutex_};
    parked_.insert(std::move(node));
  }
  attempt({.report = "freeing a graph's block"}, [&] {
    for (graph_hold_ptr const& graph : graphs) release_parked_after(*graph);
  });
}

void block_keeper::record_use(layer const& owner, void* block, stream_ref stream) {
  claims added;
  if (!stream.is_none()) added.add(examine(stream));
  std::scoped_lock const lock{mutex_};
  auto const found = live_.find(address_of(block));
  if (found == live_.end()) {
    throw std::invalid_argument{
        formatted("record_use: no live block of \"%s\" starts at %p", owner.name(), block)};
  }
  claims& users = found->second.users;
  // No work from before a capture uses a block that was made in it.
  if (!added.graphs.empty() && added.graphs.front() == found->second.made_in) return;
  // Work ends roughly in order, so this keeps a long-lived block's list short at little cost.
  users.work.erase(users.work.begin(),
                   std::ranges::find_if_not(users.work, [](prior_work const& each) {
                     return each.end && each.end->has_passed();
                   }));
  for (graph_hold_ptr const& graph : added.graphs) users.add(graph);
  for (prior_work& each : added.work) users.add(std::move(each));
}

void block_keeper::trim() {
  release_parked(true);
  source_->trim();
}

memory_usage block_keeper::usage() {
  std::unique_lock lock{mutex_};
  memory_usage counted = usage_;
  lock.unlock();
  source_->correct(counted);
  return counted;
}

bool block_keeper::has(void* block) {
  std::scoped_lock const lock{mutex_};
  return live_.contains(address_of(block));
}

bool block_keeper::adopt(block_keeper& other, void* block) noexcept {
  std::scoped_lock const lock{mutex_, other.mutex_};
  auto const found = other.live_.find(address_of(block));
  if (found == other.live_.end()) return false;
  move_from(other, found);
  return true;
}

void block_keeper::adopt_all(block_keeper& other) noexcept {
  std::scoped_lock const lock{mutex_, other.mutex_};
  while (!other.live_.empty()) move_from(other, other.live_.begin());
}

void block_keeper::move_from(block_keeper& other, table::iterator block) noexcept {
  record const& moved = block->second;
  other.usage_.live -= moved.bytes;
  other.usage_.reserved -= moved.memory.bytes;
  usage_.live += moved.bytes;
  usage_.reserved += moved.memory.bytes;
  live_.insert(other.live_.extract(block));
}

void block_keeper::abandon(std::string const& owner) noexcept {
  attempt({.report = "freeing a resource's last blocks"}, [&] {
    if (!live_.empty()) {
      send_report(
          {report_kind::leak, formatted("\"%s\" was destroyed with %d live blocks of %s in all",
                                        owner, live_.size(), format_bytes(usage_.live))});
    }
    {
      std::scoped_lock const lock{parked_mutex_};
      is_abandoned_ = true;
    }
    release_parked(true);
  });
}

int block_keeper::home_device() const {
  return device_ != any_device ? device_ : active_driver().current_device();
}

examined_stream block_keeper::examine(stream_ref stream) const {
  return {stream, stream_identifier{home_device()}(stream), home_device()};
}

bool block_keeper::give_back(record& freed, stream_ref stream) {
  absl::Cleanup assume_the_worst = [&] {
    freed.unfenced_devices |= possible_devices(stream, device_);
    for (prior_work const& each : freed.users.work)
      freed.mark_unfenced(each.source.stream().device);
  };
  std::optional<device_stream> const last = note_last_user(freed, stream);

  claims& users = freed.users;
  for (prior_work& each : users.work) {
    if (!each.try_fence(true)) freed.mark_unfenced(each.source.stream().device);
  }
  bool const can_go = freed.unfenced_devices == 0 && !users.live_graph();
  if (can_go && ordered_ != nullptr && last && last->device == device_) {
    for (prior_work const& each : users.work) each.end.value_or(fence{}).wait_on(*last);
    release(freed, last);
    std::move(assume_the_worst).Cancel();
    return true;
  }
  // Unlike `synchronize`, a fence covers the legacy work that a blocking stream comes after.
  if (last) fence::after(*last).wait_on_host();
  for (prior_work const& each : users.work) each.end.value_or(fence{}).wait_on_host();
  std::move(assume_the_worst).Cancel();
  users.work.clear();
  if (can_go) release(freed);
  return can_go;
}

std::optional<device_stream> block_keeper::note_last_user(record& freed, stream_ref stream) const {
  if (stream.is_none()) return std::nullopt;
  device_stream const located = locate_for_caller(stream);
  // A default stream with another device current may be meant as either device's.
  if (stream.is_default() && device_ != any_device && device_ != located.device) {
    freed.users.add(examine(stream));
  }
  if (!active_driver().may_be_capturing(located.handle)) return located;
  capture_status const status = active_driver().capture_of(located).status;
  if (status == capture_status::none) return located;
  graph_hold_ptr const graph = status == capture_status::active ? graph_of(located) : nullptr;
  if (graph) freed.users.add(graph);
  // A capturing stream cannot be asked about its work from before, which an older block may have.
  if (!graph || !freed.made_in || freed.users.graphs.size() > 1) {
    freed.unfenced_devices |= possible_devices(stream, any_device);
  }
  return std::nullopt;
}

void block_keeper::release(record& freed, std::optional<device_stream> in_order_on) {
  if (in_order_on) {
    ordered_->release_on(*in_order_on, freed.memory);
  } else {
    source_->release(freed.memory);
  }
  std::scoped_lock const lock{mutex_};
  usage_.reserved -= freed.memory.bytes;
}

}  // namespace millpond::detail
