// A training loop with a leak, logged to training.csv until it runs out of memory.

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/label.hpp>
#include <millpond/ordering/stream.hpp>

#include <cstdio>
#include <cstdlib>
#include <vector>

using namespace millpond::literals;

millpond::device_buffer make(char const* name, std::size_t bytes, millpond::stream_ref stream) {
  millpond::scoped_label const label{name};
  return millpond::device_buffer{bytes, stream};
}

int main() {
  millpond::set_current_device_resource(
      millpond::make_resource("logging(training.csv) | pool(max=1GiB)"));
  millpond::stream const stream;
  auto const weights = make("weights", 256_MiB, stream);

  std::vector<millpond::device_buffer> history;
  for (std::size_t step = 0; step < 1000; ++step) {
    try {
      auto const activations = make("activations", (128 + 32 * (step % 4)) * 1_MiB, stream);
      auto const gradients = make("gradients", 64_MiB, stream);
      history.push_back(make("history", 8_MiB, stream));  // never emptied
    } catch (millpond::out_of_memory const& error) {
      std::printf("step %zu: %s\n", step, error.what());
      std::exit(EXIT_SUCCESS);  // as a crash would, this frees nothing
    }
  }
  return EXIT_FAILURE;
}
