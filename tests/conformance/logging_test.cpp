#include "conformance/conformance.hpp"

namespace millpond::test {

MILLPOND_CONFORMANCE(logging, "logging(/dev/null) | pool");
MILLPOND_CONFORMANCE(flight_recorder, "flight_recorder(/dev/null, calls=8) | pool");

}  // namespace millpond::test
