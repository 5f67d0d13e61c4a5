// Each function would leave a resource dangling, and must not compile.

#include <millpond/config/device_resource.hpp>
#include <millpond/pools/scratch_scope.hpp>

#include <cstddef>

struct own_resource {
  void* allocate(millpond::stream_ref, std::size_t, std::size_t);
  void deallocate(millpond::stream_ref, void*, std::size_t, std::size_t);
};

void install_a_local() {
  own_resource local;
  millpond::set_current_device_resource(local);
}

void refer_to_a_temporary() { millpond::resource_ref const ref = own_resource{}; }

void open_a_scope_on_a_temporary() { millpond::scratch_scope const scope{own_resource{}, {}}; }
