#include "conformance/conformance.hpp"

namespace millpond::test {

MILLPOND_CONFORMANCE(logging, "logging(/dev/null) | pool");

}  // namespace millpond::test
