#include "log/writer/call_text.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

namespace millpond::detail {
namespace {

/// Read once for a log, so that its times never run backwards.
std::int64_t local_clock_offset() {
  auto const now = std::chrono::system_clock::now();
  std::time_t const seconds = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::chrono::nanoseconds const wall =
      now.time_since_epoch() + std::chrono::seconds{local.tm_gmtoff};
  return wall.count() - stamp_now();
}

}  // namespace

call_text::call_text() : clock_offset_{local_clock_offset()} { text_.add_header(); }

void call_text::add(logged_call const& call, call_context const& context,
                    failure_details const* failure, std::uint64_t dropped_calls) {
  static_assert(static_cast<log_action>(call_kind::free) == log_action::free &&
                static_cast<log_action>(call_kind::failure) == log_action::failure);
  if (call.kind == call_kind::record_use) {
    std::vector<logged_stream>& streams = uses_[call.pointer];
    if (std::ranges::count(streams, call.stream) == 0) streams.push_back(call.stream);
    return;
  }
  std::vector<logged_stream> uses;
  if (call.kind == call_kind::free && !uses_.empty()) {
    if (auto found = uses_.extract(call.pointer)) uses = std::move(found.mapped());
  }
  std::string_view stack;
  if (failure != nullptr) {
    stack = failure->stack;
  } else if (std::exchange(stack_serial_, context.serial) != context.serial) {
    stack = context.stack;
  }

  // A call is stamped before it takes its turn.
  latest_stamp_ = std::max(latest_stamp_, call.stamp);
  std::int64_t const time = (latest_stamp_ + clock_offset_) / 1000;
  std::int64_t const day = time / microseconds_per_day;
  if (!first_day_) first_day_ = day;

  text_.add({.thread = call.thread,
             .time = time % microseconds_per_day,
             .action = static_cast<log_action>(call.kind),
             .pointer = call.pointer,
             .size = call.size,
             .stream = call.stream,
             .alignment = std::size_t{1} << call.alignment_log2,
             .device = context.device,
             .label = call.label.text(),
             .uses = uses,
             .failure = failure != nullptr ? failure->facts : failure_facts{},
             .stack = stack,
             .call_stack = call.call_stack,
             .dropped_calls = dropped_calls,
             .day = static_cast<std::uint32_t>(day - *first_day_)});
}

}  // namespace millpond::detail
