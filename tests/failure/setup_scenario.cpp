#include "failure/scenarios.hpp"

#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/ordering/graph_group.hpp>
#include <millpond/ordering/stream_pool.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/pools/scratch_scope.hpp>

#include <gtest/gtest.h>

namespace millpond::test {
namespace {

void use_a_block(resource_ref stack, stream_ref on, std::size_t bytes) {
  scratch_scope scope{stack, on};
  static_cast<void>(scope.allocate(bytes));
}

void use_a_graph_group(setting const& given) {
  stream_ref const origin = given.streams.owned;
  begin_capture(origin);
  given.failure.attempt([&] {
    graph_group{"a name too long for a string's own buffer"}.add(origin);
    use_a_block(given.stack, origin, given.unit);
  });
  detail::attempt([&] { static_cast<void>(end_capture(origin)); });
}

}  // namespace

void scenarios::setting_up(setting const& given) {
  injector& failure = given.failure;
  failure.attempt([&] {
    stream_pool const streams{2};
    use_a_block(given.stack, streams.get_stream(), given.unit);
    use_a_block(given.stack, stream::vouch_for(given.streams.raw.get()), given.unit);
  });

  any_resource const before = current_device_resource();
  failure.attempt([&] {
    statistics_adaptor const counted{given.stack};
    tracking_adaptor const tracked{counted};
    scoped_resource const installed{tracked};
    statistics_scope const counting = counted.scope();
    scratch_scope scope{current_device_resource(), given.streams.raw};
    static_cast<void>(scope.allocate(given.unit));
    static_cast<void>(tracked.leaks().describe());
  });
  EXPECT_EQ(current_device_resource(), before);

  if (auto const pool = find_layer<pool_resource>(given.stack)) {
    failure.attempt([&] { pool->set_cap(given.unit); });
    while (!failure.attempt([&] { pool->set_cap(std::nullopt); })) failure.end();
  }
  use_a_graph_group(given);
}

}  // namespace millpond::test
