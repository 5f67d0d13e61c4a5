#include <millpond/millpond.hpp>

#include <cstdlib>
#include <iostream>

int main() {
  using namespace millpond::literals;
  millpond::stream const stream;
  millpond::any_resource const stack = millpond::current_device_resource();

  millpond::device_uvector<float> weights{1_MiB, stream, millpond::tag_adaptor{stack, "weights"}};
  millpond::scoped_tag const scope{"cache"};  // for the rest of this thread's blocks
  millpond::device_uvector<float> cache{4_MiB, stream};

  weights.fill(0.5F);
  cache.fill(2.0F);

  stack.sleep("weights");
  stack.sleep("cache", {.keep = false});
  std::cout << millpond::format_bytes(stack.usage().saved) << " saved\n";
  stack.wake();

  return weights.back_element() == 0.5F && cache.back_element() == 0.0F ? EXIT_SUCCESS
                                                                        : EXIT_FAILURE;
}
