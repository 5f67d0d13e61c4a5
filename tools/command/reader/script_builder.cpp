#include "command/reader/script_builder.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <bit>

namespace millpond::detail {
namespace {

constexpr std::int64_t longest_log = (std::int64_t{1} << 42) - 1;  // microseconds: 50 days
constexpr std::uint64_t most_dropped = std::uint64_t{1} << 50U;

template <class Items>
std::uint32_t next_index(Items const& items) noexcept {
  return static_cast<std::uint32_t>(items.size());
}

}  // namespace

std::size_t log_script::line_of(std::size_t step) const {
  line_mark const& mark = *(std::ranges::upper_bound(line_marks, step, {}, &line_mark::step) - 1);
  return mark.line + (step - mark.step);
}

script_builder::script_builder() {
  script_.labels.emplace_back();
  labels_.emplace("", 0);
}

void script_builder::add_with_call_stack(log_row const& row, std::size_t line,
                                         std::uint32_t call_stack) {
  line_ = line;
  if (line > max_log_lines || script_.steps.size() > max_log_lines) [[unlikely]] {
    throw bad_log{line,
                  absl::StrCat("the log is longer than the limit of ", max_log_lines, " rows")};
  }
  if (script_.rows == 0 || row.thread != script_.threads[context_.thread] ||
      row.label != script_.labels[context_.label] ||
      (call_stack != context_.call_stack && row.action != log_action::free)) {
    enter_context(row, call_stack);
  }
  advance_time(row);
  if (row.dropped_calls != 0) [[unlikely]] {
    script_.older_steps = script_.steps.size();
    script_.dropped_before.resize(script_.older_steps, script_.dropped_calls);
    script_.dropped_calls += std::min(row.dropped_calls, most_dropped - script_.dropped_calls);
  }
  if (script_.rows++ == 0) script_.device = row.device;
  if (!row.stack.empty()) script_.stack = row.stack;

  if (row.action == log_action::free) {
    free(row);
  } else if (row.action == log_action::failure || (row.pointer == 0 && row.size != 0)) {
    fail(row);
  } else {
    allocate(row);
  }
}

void script_builder::allocate(log_row const& row) {
  ++script_.allocations;
  step next = request(row, step_kind::allocate);
  if (row.size == 0) return;
  if (row.size > max_request || script_.live_at_end_bytes > max_request) [[unlikely]] {
    throw bad_log{line_, absl::StrCat("an allocation of ", row.size,
                                      " bytes takes the log past the limit of 64 PiB")};
  }
  if (row.pointer == decltype(live_)::no_key) [[unlikely]] {
    throw bad_log{line_, "no block can start at the last address"};
  }
  if (std::uint32_t const* const earlier = live_.find(row.pointer)) [[unlikely]] {
    script_.oddities.missing_frees.add(line_);
    release(script_.steps[*earlier]);
  }
  if (free_slots_.empty()) free_slots_.push_back(static_cast<std::uint32_t>(script_.slots++));
  next.slot = free_slots_.back();
  free_slots_.pop_back();
  live_.insert_or_assign(row.pointer, next_index(script_.steps));

  script_.live_at_end_bytes += row.size;
  if (script_.live_at_end_bytes > script_.peak_live_bytes) {
    script_.peak_live_bytes = script_.live_at_end_bytes;
    script_.peak_step = script_.steps.size();
  }
  script_.addresses.push_back(row.pointer);
  push(next);
}

void script_builder::free(log_row const& row) {
  std::uint32_t const* const allocation = live_.find(row.pointer);
  if (allocation == nullptr) {
    if (row.pointer != 0 && row.size != 0) script_.oddities.unmatched_frees.add(line_);
    return;
  }
  step next = script_.steps[*allocation];
  live_.erase(row.pointer);
  if (next.bytes != row.size) script_.oddities.wrong_size_frees.add(line_);
  for (logged_stream const use : row.uses) {
    next.kind = step_kind::record_use;
    next.stream = stream_index(use);
    push(next);
  }
  next.stream = stream_index(row.stream);
  release(next);
}

void script_builder::release(step allocation) {
  allocation.kind = step_kind::free;
  script_.live_at_end_bytes -= allocation.bytes;
  free_slots_.push_back(allocation.slot);
  push(allocation);
}

void script_builder::fail(log_row const& row) {
  if (row.size == 0) return;
  script_.failures.push_back(
      {script_.steps.size(), script_.live_at_end_bytes, row.failure, std::string{row.stack}});
  push(request(row, step_kind::failure));
}

step script_builder::request(log_row const& row, step_kind kind) {
  step next{};
  next.bytes = row.size;
  next.stream = stream_index(row.stream);
  next.alignment_log2 = static_cast<std::uint32_t>(std::countr_zero(row.alignment));
  next.kind = kind;
  return next;
}

void script_builder::push(step next) {
  auto& marks = script_.line_marks;
  std::uint32_t const index = next_index(script_.steps);
  if (marks.empty() || marks.back().line + (index - marks.back().step) != line_) {
    marks.push_back({index, static_cast<std::uint32_t>(line_)});
  }
  script_.steps.push_back(next);
  script_.origins.push_back({static_cast<std::uint64_t>(elapsed_), context_index_});
}

void script_builder::enter_context(log_row const& row, std::uint32_t call_stack) {
  context_.call_stack = call_stack;
  auto const [thread, is_new_thread] =
      threads_.try_emplace(row.thread, next_index(script_.threads));
  if (is_new_thread) script_.threads.push_back(row.thread);
  context_.thread = thread->second;

  if (row.label != script_.labels[context_.label]) {
    if (row.label.size() > max_log_label_bytes) {
      throw bad_log{line_,
                    "the label is longer than the limit of " + format_bytes(max_log_label_bytes)};
    }
    auto label = labels_.find(row.label);
    if (label == labels_.end()) {
      label = labels_.emplace(row.label, next_index(script_.labels)).first;
      script_.labels.emplace_back(row.label);
    }
    context_.label = label->second;
  }

  auto const [context, is_new_context] = contexts_.try_emplace(
      {context_.thread, context_.label, call_stack}, next_index(script_.contexts));
  if (is_new_context) script_.contexts.push_back(context_);
  context_index_ = context->second;
  if (context_index_ >= max_log_names) {
    throw bad_log{line_, absl::StrCat("the log passes the limit of ", max_log_names,
                                      " combinations of a thread, a label and a call stack")};
  }
}

void script_builder::advance_time(log_row const& row) {
  std::optional<std::int64_t> const time = row.time;
  if (!time) {
    script_.oddities.unreadable_times.add(line_);
    return;
  }
  std::int64_t passed = *time - clock_.value_or(*time);
  // Threads race to the file, so a row may be a little early, even across midnight. A change of the
  // clock is an hour at most.
  constexpr std::int64_t second = microseconds_per_second;
  std::int64_t days = 0;
  if (row.day && clock_) {
    days = std::clamp<std::int64_t>(*row.day - day_, -1, longest_log / microseconds_per_day + 1);
  } else if (passed < -3601 * second) {
    days = 1;
  } else if (passed > microseconds_per_day - second) {
    days = -1;
  }
  passed += days * microseconds_per_day;
  if (passed < 0) {
    bool const is_race = context_.thread != clock_thread_ && passed > -second;
    if (is_race) return;
    script_.oddities.backward_times.add(line_);
  }
  elapsed_ = std::min(elapsed_ + std::max<std::int64_t>(passed, 0), longest_log);
  clock_ = time;
  day_ = row.day ? *row.day : day_ + days;
  clock_thread_ = context_.thread;
}

std::uint32_t script_builder::stream_index(logged_stream stream) {
  std::uint32_t const index = streams_.of(stream, context_.thread);
  if (index >= max_log_names) [[unlikely]] {
    throw bad_log{line_, absl::StrCat("the log passes the limit of ", max_log_names, " streams")};
  }
  return index;
}

log_script script_builder::finish() && {
  // A clock that was set back leaves frees matched, and a late start leaves times rising.
  log_oddities const& odd = script_.oddities;
  std::size_t const unmatched = odd.unmatched_frees.count + odd.missing_frees.count;
  if (odd.backward_times.count > 1 && odd.backward_times.count > script_.rows / 10 &&
      unmatched != 0) {
    throw bad_log{odd.backward_times.first_line,
                  "time runs backwards and frees do not follow their allocations: the rows have "
                  "been sorted. Put them back in order of time"};
  }
  script_.call_stacks = std::move(call_stacks);
  return std::move(script_);
}

}  // namespace millpond::detail
