#include "driver/simulated/call_log.hpp"

#include "driver/simulated/faults.hpp"

#include <utility>

namespace millpond::detail::simulated {
namespace {

bool matches(failure const& plan, std::string_view name, call_kind kind) {
  return (plan.call.empty() || plan.call == name) &&
         (!plan.as_full || kind == call_kind::acquires) &&
         (!plan.skip_releases || kind != call_kind::releases);
}

}  // namespace

bool call_log::admit(std::string_view name, call_kind kind) {
  ++counts_[name];
  ++total_;
  if (!plan_ || !matches(*plan_, name, kind)) return true;
  if (plan_->nth > 1) {
    --plan_->nth;
    return true;
  }
  bool const as_full = plan_->as_full;
  if (!plan_->persists) plan_.reset();
  if (!failed_) failed_ = name;
  if (as_full) return false;
  fail(error::unknown, std::string{name} + " failed as planned");
}

void call_log::plan(failure planned) {
  plan_ = std::move(planned);
  failed_.reset();
}

std::optional<std::string> call_log::end_plan() {
  plan_.reset();
  return std::exchange(failed_, std::nullopt);
}

std::size_t call_log::count(std::string_view name) const {
  if (name.empty()) return total_;
  auto const found = counts_.find(name);
  return found == counts_.end() ? 0 : found->second;
}

}  // namespace millpond::detail::simulated
