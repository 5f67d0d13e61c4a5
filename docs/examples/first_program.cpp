#include <millpond/millpond.hpp>

#include <iostream>

using namespace millpond::literals;

int main() {
  millpond::set_current_device_resource(
      millpond::make_resource("tracking | limiting(8GiB) | pool"));

  millpond::stream const stream;
  millpond::device_buffer const buffer{64_MiB, stream};  // freed in order on `stream`

  std::cout << millpond::format_bytes(millpond::current_device_resource().usage().live)
            << " live\n";
}
