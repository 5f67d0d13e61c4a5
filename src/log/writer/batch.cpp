#include "log/writer/batch.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {

void batch::fill(journal& source, carried_calls& carried) {
  entries_.clear();
  implied_frees_.clear();
  uses_.clear();
  source.take(runs_, calls_);
  for (logged_call const* const call : calls_) {
    if (call->context->is_muted.load(std::memory_order_relaxed)) continue;
    switch (call->kind) {
      case call_kind::record_use: {
        std::vector<logged_stream>& streams = carried.uses[call->pointer];
        if (std::ranges::count(streams, call->stream) == 0) streams.push_back(call->stream);
        break;
      }
      case call_kind::grow_begins:
        carried.growing.insert_or_assign(call->pointer, *call);
        break;
      case call_kind::grow_declined:
        carried.growing.erase(call->pointer);
        break;
      case call_kind::grow_moved:
        settle_growth(*call, carried);
        break;
      case call_kind::allocate:
        if (!carried.growing.empty()) settle_growth(*call, carried);
        [[fallthrough]];
      default:
        add(*call, carried);
    }
  }
}

/// A growing block is freed when its growth ends, or sooner if another thread gets its address.
void batch::settle_growth(logged_call const& cause, carried_calls& carried) {
  auto const found = carried.growing.find(cause.pointer);
  if (found == carried.growing.end()) return;
  if (cause.kind == call_kind::grow_moved && found->second.thread != cause.thread) return;
  logged_call& freed = implied_frees_.emplace_back(found->second);
  freed.kind = call_kind::free;
  freed.stamp = cause.stamp;
  carried.growing.erase(found);
  add(freed, carried);
}

void batch::add(logged_call const& call, carried_calls& carried) {
  entry next{&call, 0, call.kind == call_kind::failure};
  if (call.kind != call_kind::failure) {
    next.writes_stack =
        std::exchange(carried.stack_serial, call.context->serial) != call.context->serial;
  }
  if (call.kind == call_kind::free && !carried.uses.empty()) {
    if (auto found = carried.uses.extract(call.pointer)) {
      uses_.push_back(std::move(found.mapped()));
      next.uses = static_cast<std::uint32_t>(uses_.size());
    }
  }
  entries_.push_back(next);
}

std::string_view batch::format(std::int64_t clock_offset, bool is_first) {
  static_assert(static_cast<log_action>(call_kind::free) == log_action::free &&
                static_cast<log_action>(call_kind::failure) == log_action::failure);
  text_.clear();
  if (is_first) text_.add_header();
  for (entry const& next : entries_) {
    logged_call const& call = *next.call;
    text_.add(
        {.thread = call.thread,
         .time = (call.stamp + clock_offset) / 1000 % microseconds_per_day,
         .action = static_cast<log_action>(call.kind),
         .pointer = call.pointer,
         .size = call.size,
         .stream = call.stream,
         .alignment = std::size_t{1} << call.alignment_log2,
         .device = call.context->device,
         .label = call.label.text(),
         .uses = next.uses != 0 ? std::span{uses_[next.uses - 1]} : std::span<logged_stream>{},
         .failure = call.context->failure,
         .stack = next.writes_stack ? call.context->stack : std::string_view{}});
  }
  return text_.view();
}

}  // namespace millpond::detail
