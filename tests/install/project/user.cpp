#include <millpond/millpond.hpp>

#include <cstdlib>

int main() {
  millpond::any_resource const stack = millpond::make_resource("pool");
  millpond::stream const stream;
  millpond::device_buffer const buffer{1000, stream, stack};
  return stack.usage().live == buffer.size() ? EXIT_SUCCESS : EXIT_FAILURE;
}
