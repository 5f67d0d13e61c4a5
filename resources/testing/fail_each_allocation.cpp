#include <millpond/config/device_resource.hpp>
#include <millpond/testing/failing.hpp>
#include <millpond/testing/leak_check.hpp>

#include <absl/strings/str_cat.h>

#include <new>

namespace millpond::testing {

std::size_t fail_each_allocation(std::function<void()> const& work) {
  for (std::size_t nth = 1;; ++nth) {
    leak_check check;
    failing_adaptor const failing{current_device_resource(), nth};
    try {
      scoped_resource const installed{failing};
      work();
    } catch (std::bad_alloc const&) {
      if (!failing.has_failed()) throw;
    }
    try {
      check.verify();
    } catch (check_failed const& fault) {
      if (!failing.has_failed()) throw;
      throw check_failed{absl::StrCat("when allocation ", nth, " failed: ", fault.what())};
    }
    if (!failing.has_failed()) return failing.attempts();
  }
}

}  // namespace millpond::testing
