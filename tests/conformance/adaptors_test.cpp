#include "conformance/conformance.hpp"

#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/adaptors/limiting_adaptor.hpp>

namespace millpond::test {

MILLPOND_CONFORMANCE(statistics, "statistics | pool");
MILLPOND_CONFORMANCE(limiting, "limiting(1GiB) | pool");
MILLPOND_CONFORMANCE(reservation, [] {
  return limiting_adaptor{make_resource("pool"), 1_GiB}.reserve(512_MiB);
});
MILLPOND_CONFORMANCE(failure_callback, [] {
  return failure_callback_adaptor{make_resource("pool"), [](auto...) { return false; }};
});
MILLPOND_CONFORMANCE(fallback, "fallback(to=pool) | limiting(6KiB) | pool");
MILLPOND_CONFORMANCE(aligned, "aligned(64KiB, threshold=2KiB) | pool");
MILLPOND_CONFORMANCE(prefetch, "prefetch(read_mostly, preferred_location) | pool | managed");
MILLPOND_CONFORMANCE(tag, "tag(weights) | pool");
MILLPOND_CONFORMANCE(thread_safe, "thread_safe | pool");

}  // namespace millpond::test
