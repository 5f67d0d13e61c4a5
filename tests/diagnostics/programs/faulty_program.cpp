// Does what its argument names. The tests find the lines at fault by the comments on them.
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/pinned_vector.hpp>
#include <millpond/core/label.hpp>
#include <millpond/diagnostics/leak_report.hpp>

#include <cstdio>
#include <cstring>
#include <string_view>
#include <vector>

using namespace millpond::literals;

namespace {

std::vector<void*> forgotten;
void* volatile never_deleted = nullptr;  // LeakSanitizer can still reach it

[[gnu::always_inline]] inline void inlined_step(std::size_t bytes) {
  forgotten.push_back(millpond::current_device_resource().allocate({}, bytes));  // in inlined_step
}

[[gnu::noinline]] void load_batches() {
  millpond::scoped_label const phase{"load"};
#pragma GCC unroll 3
  for (int batch = 0; batch < 3; ++batch) inlined_step(1_MiB);  // in load_batches
}

/// Made before the first allocation, so destroyed after anything that the library gives `atexit`.
struct static_owner {
  void* block = nullptr;
  ~static_owner() {
    if (block != nullptr) millpond::current_device_resource().deallocate_sync(block, 64);
  }
} owner;

void allocate_properly() {
  owner.block = millpond::current_device_resource().allocate_sync(64);
  millpond::scoped_leak_exemption const cache;
  forgotten.push_back(millpond::current_device_resource().allocate_sync(128));
}

/// Its resource must be one that the host can reach.
void write_after_free() {
  auto const resource = millpond::current_device_resource();
  void* const block = resource.allocate_sync(100);  // allocates the stale block
  resource.deallocate_sync(block, 100);             // frees the stale block
  std::memset(block, 0, 4);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::string_view const task = argv[1];
  if (task == "only_links") return 0;
  if (task == "own_stack") return millpond::make_resource("pool").describe().empty() ? 1 : 0;
  if (task == "installs") millpond::set_current_device_resource(millpond::make_resource("pool"));
  if (task == "leak_pinned") never_deleted = new millpond::pinned_vector<char>(300);
  if (task == "leak_and_return") {
    load_batches();
    std::fputs("still buffered at exit", stdout);
    return argv[2][0] - '0';
  }
  if (task == "leak") {
    forgotten.push_back(millpond::current_device_resource().allocate_sync(100));
    load_batches();  // in main
  }
  if (task == "write_after_free") write_after_free();
  allocate_properly();
  return forgotten.empty() ? 1 : 0;
}
