#include "conformance/conformance.hpp"

#include <millpond/upstream/callback_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>

namespace millpond::test {
namespace {

auto make_callback_resource() {
  cuda_resource const below;
  return callback_resource{[below](auto... request) { return below.allocate(request...); },
                           [below](auto... block) { below.deallocate(block...); }};
}

MILLPOND_CONFORMANCE(cuda, "cuda");
MILLPOND_CONFORMANCE(virtual_memory, "virtual");
MILLPOND_CONFORMANCE(async, "async");
MILLPOND_CONFORMANCE(async_managed, "async(managed)");
MILLPOND_CONFORMANCE(managed, "managed");
MILLPOND_CONFORMANCE(pinned, "pinned");
MILLPOND_CONFORMANCE(system, "system(headroom=1GiB)");
MILLPOND_CONFORMANCE(host, "host");
MILLPOND_CONFORMANCE(callback, &make_callback_resource, {.record_use = false});

}  // namespace
}  // namespace millpond::test
