#include "allocators/subject.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/millpond.h>

#include <stdexcept>

namespace millpond::bench {
namespace {

struct c_calls {
  static void* allocate(stream_ref stream, std::size_t bytes) {
    void* address = nullptr;
    if (millpond_malloc_async(&address, bytes, stream) != MILLPOND_SUCCESS) {
      throw std::runtime_error{millpond_last_error()};
    }
    return address;
  }
  // A bad free is reported, whatever becomes of the status.
  static void deallocate(stream_ref stream, void* address, std::size_t /*bytes*/) {
    millpond_free_async(address, stream);
  }

  scoped_resource installed{make_resource("pool")};
};

}  // namespace

subject ours_from_c() {
  return {"millpond C", [](memory_cap) { return make_tested<c_calls>(); }};
}

}  // namespace millpond::bench
