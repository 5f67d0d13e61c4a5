#include "upstream/allocation_registry.hpp"

#include "core/format.hpp"
#include "core/reporting.hpp"
#include "ordering/identity.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/report.hpp>
#include <millpond/core/units.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace millpond::detail {

void* allocation_registry::allocate(layer const& owner, stream_ref stream, std::size_t bytes,
                                    std::size_t alignment) {
  bind_context(device_);
  table staging;
  table::node_type node = staging.extract(staging.emplace(0, deferred_.make_ticket()).first);
  auto& made = node.mapped().mapped();
  std::optional<device_stream> const in_order_on = ordered_stream(stream);
  if (!in_order_on && !stream.is_none()) {
    int const home = device_ != any_device ? device_ : active_driver().current_device();
    if (auto const capturing = find_capturing(stream, home)) {
      made.behind.set_origin(*capturing->in_capture);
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
  made.bytes = bytes;
  address const block = node.key() = align_up(memory->begin, alignment);
  std::scoped_lock const lock{mutex_};
  live_.insert(std::move(node));
  usage_.peak_live = std::max(usage_.peak_live, usage_.live += bytes);
  usage_.peak_reserved = std::max(usage_.peak_reserved, usage_.reserved += memory->bytes);
  return pointer_to(block);
}

void allocation_registry::deallocate(layer const& owner, stream_ref stream, void* block,
                                     std::size_t bytes) noexcept {
  std::unique_lock lock{mutex_};
  auto const found = live_.find(address_of(block));
  std::optional<std::size_t> live_bytes;
  if (found != live_.end()) live_bytes = found->second.mapped().bytes;
  if (live_bytes != bytes) {
    lock.unlock();
    return report_bad_free(owner, block, bytes, live_bytes);
  }
  ticket freed = std::move(live_.extract(found).mapped());
  usage_.live -= bytes;
  lock.unlock();

  auto& entry = freed.mapped();
  std::optional<device_stream> in_order_on;
  if (!keeps_frees(stream)) attempt([&] { in_order_on = ordered_stream(stream); });
  entry.behind.add_free(in_order_on ? stream_ref::none() : stream, device_);
  blocker::kind_type const kind = entry.behind.next().kind;
  // An ordered source never makes the host wait.
  bool const can_end_now = kind < (ordered_ != nullptr ? blocker::unfenced : blocker::graph);
  if (can_end_now && attempt({.report = "freeing a block"}, [&] {
        in_order_on ? entry.behind.wait_on(*in_order_on) : entry.behind.wait();
        release(entry.memory, in_order_on);
      })) {
    return;
  }

  if (in_order_on) entry.behind.add_free(stream, device_);
  graph_hold_ptr const graph = entry.behind.live_graph();
  {
    std::scoped_lock const deferred_lock{deferred_mutex_};
    deferred_.defer(std::move(freed));
  }
  if (can_end_now) return;  // it has just failed, and the next trim tries again
  attempt({.report = "freeing a graph's block"},
          [&] { graph ? release_deferred_after(*graph) : release_deferred(false); });
}

void allocation_registry::record_use(layer const& owner, void* block, stream_ref stream) {
  std::scoped_lock const lock{mutex_};
  auto const found = live_.find(address_of(block));
  if (found == live_.end()) refuse_record_use(owner.name(), block);
  found->second.mapped().behind.add_use(stream, device_);
}

void allocation_registry::trim() {
  release_deferred(true);
  source_->trim();
}

memory_usage allocation_registry::usage() {
  std::unique_lock lock{mutex_};
  memory_usage counted = usage_;
  lock.unlock();
  source_->correct(counted);
  return counted;
}

std::size_t allocation_registry::size_of(void* block) noexcept {
  std::scoped_lock const lock{mutex_};
  auto const found = live_.find(address_of(block));
  return found != live_.end() ? found->second.mapped().bytes : 0;
}

bool allocation_registry::adopt(allocation_registry& other, void* block) noexcept {
  std::scoped_lock const lock{mutex_, other.mutex_};
  auto const found = other.live_.find(address_of(block));
  if (found == other.live_.end()) return false;
  move_from(other, found);
  return true;
}

void allocation_registry::adopt_all(allocation_registry& other) noexcept {
  std::scoped_lock const lock{mutex_, other.mutex_};
  while (!other.live_.empty()) move_from(other, other.live_.begin());
}

void allocation_registry::move_from(allocation_registry& other, table::iterator block) noexcept {
  auto const& moved = block->second.mapped();
  other.usage_.live -= moved.bytes;
  other.usage_.reserved -= moved.memory.bytes;
  usage_.live += moved.bytes;
  usage_.reserved += moved.memory.bytes;
  live_.insert(other.live_.extract(block));
}

void allocation_registry::abandon(std::string const& owner) noexcept {
  attempt({.report = "freeing a resource's last blocks"}, [&] {
    if (!live_.empty()) {
      send_report(
          {report_kind::leak, formatted("\"%s\" was destroyed with %d live blocks of %s in all",
                                        owner, live_.size(), format_bytes(usage_.live))});
    }
    {
      std::scoped_lock const lock{deferred_mutex_};
      is_abandoned_ = true;
    }
    release_deferred(true);
  });
}

std::optional<device_stream> allocation_registry::ordered_stream(stream_ref stream) const {
  if (ordered_ == nullptr || stream.is_none() || stream_identifier{device_}(stream) == 0) return {};
  device_stream const located = locate(stream, device_);
  bool const is_blocked = stream.is_legacy() && active_driver().may_be_capturing(stream);
  return located.device == device_ && !is_blocked ? std::optional{located} : std::nullopt;
}

void allocation_registry::release(extent& memory, std::optional<device_stream> in_order_on) {
  in_order_on ? ordered_->release_on(*in_order_on, memory) : source_->release(memory);
  std::scoped_lock const lock{mutex_};
  usage_.reserved -= memory.bytes;
}

void allocation_registry::release_deferred(bool must_wait) {
  std::unique_lock lock{deferred_mutex_};
  if (deferred_.empty()) return;
  std::size_t const peak_live = usage().peak_live;
  deferred_.poll();
  deferred_
      .pending_work(must_wait || is_abandoned_ ||
                    is_too_much_unfenced(deferred_.unfenced_bytes(), peak_live))
      .wait();
  deferred_.poll();
  while (ticket safe = deferred_.collect()) {
    absl::Cleanup keep = [&] { deferred_.defer(std::move(safe)); };
    release(safe.mapped().memory);
    std::move(keep).Cancel();
  }
  // With no owner, nothing else would try again.
  graph_hold_ptr const graph = is_abandoned_ ? deferred_.wait_unless_held() : nullptr;
  lock.unlock();
  if (graph) release_deferred_after(*graph);
}

void allocation_registry::release_deferred_after(graph_hold& graph) {
  if (!graph.when_released([self = shared_from_this()] { self->release_deferred(false); })) {
    release_deferred(false);
  }
}

}  // namespace millpond::detail
