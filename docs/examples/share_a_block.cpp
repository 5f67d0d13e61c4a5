// One process fills a vector from its pool, and another changes it in place.

#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/device_view.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/upstream/shared_block.hpp>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace {

int own(int socket, pid_t borrower) {
  millpond::stream const stream;
  millpond::device_uvector<int> values{1000, stream};
  values.fill(1);
  // The owner
  stream.synchronize();  // streams order nothing between processes
  millpond::send_block(socket, values.data(), values.size() * sizeof(int));

  int status = 1;
  waitpid(borrower, &status, 0);  // the block stays allocated until the borrower is done
  int const last = values.back_element(stream);
  std::printf("the other process wrote %d\n", last);
  return status == 0 && last == 42 ? 0 : 1;
}

int borrow(int socket) {
  millpond::stream const stream;
  // The other process
  auto const block = millpond::shared_block::receive(socket, stream);
  millpond::device_view<int> const values{static_cast<int*>(block.data()),
                                          block.size() / sizeof(int)};
  values.fill(42, stream);
  return 0;  // `block` waits for the stream
}

}  // namespace

int main() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return 1;
  pid_t const child = fork();  // before any use of the device
  close(ends[child == 0 ? 0 : 1]);
  return child == 0 ? borrow(ends[1]) : own(ends[0], child);
}
