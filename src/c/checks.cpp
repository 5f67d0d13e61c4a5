// Labels and leak checks.

#include "c/pushed_scopes.hpp"
#include "c/status.hpp"

#include <millpond/core/label.hpp>
#include <millpond/testing/leak_check.hpp>

#include <memory>

struct millpond_leak_check {
  millpond::testing::leak_check check;
};

using namespace millpond;
using namespace millpond::detail;

millpond_status millpond_push_label(char const* name) { return push_scope<scoped_label>(name); }

millpond_status millpond_pop_label() {
  return pop_scope<scoped_label>("this thread has no label to pop");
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
