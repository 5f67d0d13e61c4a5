#include "conformance/conformance.hpp"

namespace millpond::test {

MILLPOND_CONFORMANCE(tracking, "tracking | pool");
MILLPOND_CONFORMANCE(tracking_stacks, "tracking(stacks, quiet) | pool");
MILLPOND_CONFORMANCE(guard, "guard(quarantine=16MiB) | pool");
MILLPOND_CONFORMANCE(failing, "failing(0) | pool");

}  // namespace millpond::test
