#include "driver/cuda/start_scope.hpp"

#include "core/forks.hpp"
#include "core/immortal.hpp"

#include <chrono>
#include <cstdlib>

namespace millpond::detail::cuda {
namespace {

struct starts {
  std::recursive_timed_mutex mutex;  // a signal's handler may exit on the thread that holds it
};

void wait_for_starts() {
  if (is_forked_child) return;
  std::unique_lock const waited{immortal<starts>().mutex, std::chrono::seconds{3}};
}

}  // namespace

start_scope::start_scope() : lock_{immortal<starts>().mutex} {
  // Each time, so that it runs before any handler that the driver has added since.
  std::atexit(&wait_for_starts);
}

}  // namespace millpond::detail::cuda
