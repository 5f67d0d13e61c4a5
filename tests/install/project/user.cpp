#include <millpond/millpond.hpp>
#include <millpond/testing/leak_check.hpp>

#include <cstdlib>

int main() {
  millpond::any_resource const stack = millpond::make_resource("logging(run.csv) | pool");
  millpond::set_current_device_resource(stack);

  millpond::testing::leak_check check;
  {
    millpond::stream const stream;
    millpond::device_buffer const buffer{1024, stream};
    if (stack.usage().live != buffer.size()) return EXIT_FAILURE;
  }
  check.verify();
}
