// Runs its arguments as a command if there is a GPU. If there is none, it tells CTest to skip, or
// fails under MILLPOND_REQUIRE_GPU.

#include <millpond/driver/device.hpp>

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

int main(int /*argc*/, char** argv) {
  if (!millpond::gpu_is_available()) {
    std::puts("There is no GPU.");
    constexpr int skipped = 77;
    return std::getenv("MILLPOND_REQUIRE_GPU") != nullptr ? EXIT_FAILURE : skipped;
  }
  execv(argv[1], argv + 1);
  std::perror(argv[1]);
  return EXIT_FAILURE;
}
