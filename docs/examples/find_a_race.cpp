// The simulated device reports two streams that write one vector with nothing to order them.

#include <millpond/containers/device_uvector.hpp>
#include <millpond/core/report.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <iostream>

int main() {
  millpond::select_device("simulated");
  int races = 0;
  millpond::set_report_handler([&races](millpond::report const& fault) {
    std::cout << fault.message << '\n';
    ++races;
  });

  {
    millpond::stream const first;
    millpond::stream const second;
    millpond::device_uvector<char> values{1000, first};
    values.fill(1, first);
    values.fill(2, second);  // needs first.synchronize() before it
    second.synchronize();
  }

  millpond::set_report_handler({});
  return races == 1 ? 0 : 1;
}
