// Labels and leak checks.

#include "c/per_thread.hpp"
#include "c/status.hpp"

#include <millpond/core/label.hpp>
#include <millpond/testing/leak_check.hpp>

#include <forward_list>
#include <memory>

struct millpond_leak_check {
  millpond::testing::leak_check check;
};

using namespace millpond;
using namespace millpond::detail;

namespace {

/// The latest first.
using pushed_labels = std::forward_list<scoped_label>;

}  // namespace

millpond_status millpond_push_label(char const* name) {
  return status_of(
      [&] { per_thread<pushed_labels>().emplace_front(std::string_view{required(name, "name")}); });
}

millpond_status millpond_pop_label() {
  return status_of([] {
    auto& labels = per_thread<pushed_labels>();
    if (labels.empty()) throw std::invalid_argument{"this thread has no label to pop"};
    labels.pop_front();
  });
}

millpond_status millpond_leak_check_begin(millpond_leak_check** check) {
  return status_of([&] {
    millpond_leak_check*& made = result_in(check, "check");
    made = new millpond_leak_check;
  });
}

millpond_status millpond_leak_check_end(millpond_leak_check* check) {
  return status_of([&] {
    std::unique_ptr<millpond_leak_check> const ended{required(check, "check")};
    ended->check.verify();
  });
}
