#pragma once

#include "log/writer/call.hpp"

#include <unordered_map>

namespace millpond::detail {

/// Turns the steps of a growth into a free: when the growth ends, or sooner if another thread gets
/// the old address. It is given every call, in order.
class growing_blocks {
 public:
  /// Calls `emit` with each call that results. None is a step of a growth.
  template <class Emit>
  void pass(logged_call const& call, Emit emit) {
    if (call.kind == call_kind::grow_begins) {
      growing_.insert_or_assign(call.pointer, call);
    } else if (call.kind == call_kind::grow_declined) {
      growing_.erase(call.pointer);
    } else {
      if (!growing_.empty()) settle(call, emit);
      if (call.kind != call_kind::grow_moved) emit(call);
    }
  }

 private:
  template <class Emit>
  void settle(logged_call const& cause, Emit& emit) {
    auto const found = growing_.find(cause.pointer);
    if (found == growing_.end()) return;
    logged_call freed = found->second;
    bool const has_ended = cause.kind == call_kind::grow_moved && freed.thread == cause.thread;
    if (!has_ended && cause.kind != call_kind::allocate) return;
    growing_.erase(found);
    freed.kind = call_kind::free;
    freed.stamp = cause.stamp;
    emit(freed);
  }

  std::unordered_map<address, logged_call> growing_;
};

}  // namespace millpond::detail
