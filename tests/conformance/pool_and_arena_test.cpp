#include "conformance/conformance.hpp"

namespace millpond::test {

MILLPOND_CONFORMANCE(pool, "pool");
MILLPOND_CONFORMANCE(pool_over_cuda, "pool | cuda");
MILLPOND_CONFORMANCE(pool_with_sizes, "pool(initial=256MiB, max=1GiB)");
MILLPOND_CONFORMANCE(pool_over_pool, "pool | pool");
MILLPOND_CONFORMANCE(pool_over_async, "pool | async");
MILLPOND_CONFORMANCE(pool_over_pinned, "pool | pinned");
MILLPOND_CONFORMANCE(pool_over_system, "pool | system");
MILLPOND_CONFORMANCE(pool_over_host, "pool | host");
MILLPOND_CONFORMANCE(arena, "arena(1GiB)");

}  // namespace millpond::test
