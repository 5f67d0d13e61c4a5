#include "log/recorder/saved_log.hpp"

#include <algorithm>

namespace millpond::detail {

void saved_log::append(history_excerpt excerpt, call_context const& context) {
  std::ranges::sort(excerpt.older, {}, &numbered_call::row);
  for (numbered_call const& next : excerpt.older) add(next, context, nullptr);
  auto failure = excerpt.failures.begin();
  for (numbered_call const& next : excerpt.latest) {
    add(next, context, next.call.kind == call_kind::failure ? &*failure++ : nullptr);
  }
  write_text();
}

void saved_log::clear() {
  file_.clear();
  text_ = {};
  next_row_ = 0;
}

void saved_log::add(numbered_call const& next, call_context const& context,
                    failure_details const* failure) {
  text_.add(next.call, context, failure, next.row - next_row_);
  if (next.call.kind != call_kind::record_use) next_row_ = next.row + 1;
  if (text_.view().size() >= 256_KiB) write_text();
}

void saved_log::write_text() {
  file_.write(text_.view());
  text_.clear();
}

}  // namespace millpond::detail
