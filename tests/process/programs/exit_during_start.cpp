// Exits while another thread starts slow_driver.cpp, which aborts unless the exit waits.

#include <millpond/driver/device.hpp>

#include <thread>

extern "C" void wait_until_driver_is_starting();

int main() {
  std::thread{&millpond::gpu_is_available}.detach();
  wait_until_driver_is_starting();
}
