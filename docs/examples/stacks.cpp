// Installs a stack from text, reaches its layers, and gives a task a budget of its own.

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/scratch_resource.hpp>

#include <iostream>

using namespace millpond::literals;

int main() {
  millpond::any_resource const stack =
      millpond::make_resource("limiting(1GiB) | statistics | pool");
  millpond::set_current_device_resource(stack);
  auto const limited = *millpond::find_layer<millpond::limiting_adaptor>(stack);
  auto const counted = *millpond::find_layer<millpond::statistics_adaptor>(stack);

  millpond::stream const stream;
  millpond::device_buffer const table{100_MiB, stream};

  millpond::statistics_scope const task = counted.scope();
  {
    millpond::scratch_resource const scratch{limited.reserve(64_MiB), stream};
    for (int step = 0; step < 1000; ++step) {
      millpond::scratch_scope temporaries{scratch, stream};
      [[maybe_unused]] void* const keys = temporaries.allocate(512_KiB);
      [[maybe_unused]] void* const values = temporaries.allocate(1_MiB);
    }
  }

  millpond::allocation_statistics const seen = task.statistics();
  std::cout << stack.describe() << "\nthe task took " << seen.count.total << " block of "
            << millpond::format_bytes(seen.bytes.peak) << " for 2000 temporaries\n";
  return seen.count.total == 1 && limited.used() == table.size() ? 0 : 1;
}
