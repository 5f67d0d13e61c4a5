#include "failure/scenarios.hpp"

#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_scalar.hpp>
#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/pinned_vector.hpp>

#include <gtest/gtest.h>

#include <numeric>
#include <optional>
#include <vector>

namespace millpond::test {
namespace {

using values = std::vector<int>;

/// Whether a change fails or not, the elements from before stay.
template <class Container>
void expect_start(injector& failure, Container const& changed, values const& start) {
  values seen;
  if (!failure.attempt([&] { seen = changed.to_host(); })) return;
  ASSERT_GE(seen.size(), start.size());
  seen.resize(start.size());
  EXPECT_EQ(seen, start);
}

void use_uvector(setting const& given, values const& start) {
  injector& failure = given.failure;
  std::optional<device_uvector<int>> vector;
  std::optional<device_uvector<int>> copy;
  if (failure.attempt([&] {
        vector.emplace(start.size(), given.streams.owned, given.stack).copy_from_host(start);
      })) {
    failure.attempt([&] { vector->resize(3 * start.size(), given.streams.raw); });
    if (failure.attempt([&] { copy.emplace(*vector, given.streams.other, given.stack); })) {
      expect_start(failure, *copy, start);
    }
    failure.attempt([&] {
      vector->resize(start.size());
      vector->shrink_to_fit(given.streams.owned);
    });
    expect_start(failure, *vector, start);
  }
  failure.attempt([&] {
    copy.reset();
    vector.reset();
  });
}

void use_array(setting const& given, values const& start) {
  injector& failure = given.failure;
  std::optional<device_array<int>> array;
  if (failure.attempt([&] { array.emplace(start, given.streams.owned, given.stack); })) {
    failure.attempt([&] { array->append(start, given.streams.raw); });
    failure.attempt([&] { array->resize(5 * start.size(), 7); });
    failure.attempt([&] { device_array<int>{*array}.fill(1); });
    expect_start(failure, *array, start);
  }
  failure.attempt([&] { array.reset(); });
}

}  // namespace

void scenarios::containers(setting const& given) {
  values start(1000);
  std::iota(start.begin(), start.end(), 1);
  use_uvector(given, start);
  use_array(given, start);

  int seen = 42;
  given.failure.attempt(
      [&] { seen = device_scalar<int>{42, given.streams.raw, given.stack}.value(); });
  EXPECT_EQ(seen, 42);
  given.failure.attempt([&] { pinned_vector<int>{10, given.streams.owned}.resize(1000); });
}

}  // namespace millpond::test
