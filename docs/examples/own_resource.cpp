// A resource of one's own, which prints what reaches it, under layers made from text.

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/ordering/stream.hpp>

#include <iostream>

using namespace millpond::literals;

struct printing_resource {
  void* allocate(millpond::stream_ref stream, std::size_t bytes, std::size_t alignment) {
    std::cout << "request " << ++requests << ": " << millpond::format_bytes(bytes) << '\n';
    return upstream.allocate(stream, bytes, alignment);
  }
  void deallocate(millpond::stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) const {
    upstream.deallocate(stream, block, bytes, alignment);
  }
  [[nodiscard]] int device() const { return upstream.device(); }

  millpond::any_resource upstream = millpond::make_resource("cuda");
  int requests = 0;
};

int main() {
  auto const printing = millpond::share<printing_resource>();
  millpond::any_resource const stack = millpond::make_resource("pool | thread_safe", printing);
  std::cout << stack.describe() << '\n';

  millpond::stream const stream;
  for (int step = 0; step < 100; ++step)
    millpond::device_buffer const temporary{4_MiB, stream, stack};
  return printing->requests == 1 ? 0 : 1;
}
