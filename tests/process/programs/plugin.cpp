#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_scalar.hpp>
#include <millpond/core/report.hpp>
#include <millpond/ordering/stream.hpp>

/// Returns `value` after a trip through the device. Its resources and containers stay alive.
extern "C" int through_device(int value) {
  using namespace millpond;
  static any_resource const logged = make_resource("logging(/dev/null) | tracking | pool");
  static stream const shared;
  static device_scalar<int> kept{shared, logged};
  kept.set_value_async(value);
  device_scalar<int> const own{kept.value(), stream_ref::per_thread()};
  return own.value();
}
