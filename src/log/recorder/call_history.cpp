#include "log/recorder/call_history.hpp"

#include <algorithm>

namespace millpond::detail {
namespace {

bool makes_row(logged_call const& call) noexcept { return call.kind != call_kind::record_use; }

}  // namespace

call_history::call_history(std::size_t capacity) : capacity_{capacity} {
  latest_.reserve(capacity);
}

void call_history::add(logged_call const& call, failure_details const* failure) {
  if (failure != nullptr) failures_.push_back(*failure);
  growing_.pass(call, [this](logged_call const& next) { push(next); });
}

void call_history::push(logged_call const& call) {
  if (latest_.size() < capacity_) {
    latest_.push_back(call);
  } else {
    retire(latest_[oldest_]);
    latest_[oldest_] = call;
    if (++oldest_ == capacity_) oldest_ = 0;
    __builtin_prefetch(&latest_[std::min(oldest_ + 2, capacity_ - 1)]);
  }
  ++count_;
  rows_ += makes_row(call) ? 1 : 0;
}

void call_history::retire(logged_call const& oldest) {
  if (oldest.kind == call_kind::allocate && oldest.pointer != 0) {
    older_.insert_or_assign(oldest.pointer, numbered_call{oldest, retired_rows_});
  } else if (oldest.kind == call_kind::free) {
    older_.erase(oldest.pointer);
  } else if (oldest.kind == call_kind::failure) {
    failures_.pop_front();
  }
  retired_rows_ += makes_row(oldest) ? 1 : 0;
}

history_excerpt call_history::after(std::uint64_t seen) const {
  history_excerpt excerpt;
  excerpt.latest.resize(count_ - seen);
  std::uint64_t row = rows_;
  auto failure = failures_.end();
  for (std::size_t back = 1; back <= excerpt.latest.size(); ++back) {
    logged_call const& call = latest_[(oldest_ + latest_.size() - back) % latest_.size()];
    row -= makes_row(call) ? 1 : 0;
    excerpt.latest[excerpt.latest.size() - back] = {call, row};
    if (call.kind == call_kind::failure) --failure;
  }
  excerpt.failures.assign(failure, failures_.end());
  return excerpt;
}

history_excerpt call_history::whole() const {
  history_excerpt excerpt = after(count_ - latest_.size());
  excerpt.older.reserve(older_.size());
  for (auto const& [pointer, allocation] : older_) excerpt.older.push_back(allocation);
  return excerpt;
}

}  // namespace millpond::detail
