#include "bindings/gil.hpp"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace millpond::python {

void released_gil::finish_calls_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { calls = 0; });
  // By then no other thread can take the GIL, so none starts a call.
  Py_AtExit([] {
    using namespace std::chrono_literals;
    // Longer than making a context takes. A call may also wait for ever, as for a kernel.
    auto const deadline = std::chrono::steady_clock::now() + 3s;
    while (calls > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
  });
}

}  // namespace millpond::python
