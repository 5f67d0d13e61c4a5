#include "core/format.hpp"
#include "testing/ledger.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/report.hpp>
#include <millpond/core/units.hpp>
#include <millpond/testing/leak_check.hpp>

namespace millpond::testing {

struct peak_check::state : detail::ledger::scope {
  using scope::scope;

  /// Empty if there is none.
  std::string take_failure() {
    std::vector<tracked_allocation> held = take_excess();
    if (held.empty()) return {};
    for (tracked_allocation& block : held) block.exempt = false;
    return detail::formatted(
        "the peak of %s (%d bytes) is over the limit of %s (%d bytes), which was first passed by "
        "%s",
        format_bytes(peak()), peak(), format_bytes(limit()), limit(), leak_report{held}.describe());
  }
};

peak_check::peak_check(std::size_t limit) : state_{std::make_unique<state>(limit)} {}

peak_check::~peak_check() {
  detail::attempt({.report = "checking a peak"}, [&] {
    std::string const message = state_->take_failure();
    if (!message.empty()) send_report({report_kind::leak, message});
  });
}

std::size_t peak_check::peak() const { return state_->peak(); }

void peak_check::verify() {
  std::string const message = state_->take_failure();
  if (!message.empty()) throw check_failed{message};
}

}  // namespace millpond::testing
