#include "allocators/loads/load.hpp"
#include "allocators/loads/script.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace millpond::bench {
namespace {

script churn_script(churn const& shape, std::size_t seed) {
  std::mt19937 random{seed};
  auto const below = [&](std::size_t count) {
    return static_cast<std::uint32_t>(random() % count);
  };
  auto const stream_of = [&](std::size_t slot) {
    return static_cast<std::uint32_t>(slot % shape.streams);
  };
  auto const allocation = [&](std::uint32_t slot) {
    return call{random_size(random, shape.largest), slot, stream_of(slot)};
  };

  script result{.slots = shape.live};
  for (std::uint32_t slot = 0; slot < shape.live; ++slot) result.setup.push_back(allocation(slot));
  std::size_t const length = std::bit_ceil(std::max(shape.calls, 2 * shape.live));
  while (result.cycle.size() < length) {
    std::uint32_t const slot = below(shape.live);
    result.cycle.push_back({0, slot, stream_of(slot + 1)});
    result.cycle.push_back(allocation(slot));
  }
  return result;
}

load one_stream_load(std::string name, script calls) {
  auto const make_workers = [shared =
                                 std::make_shared<script>(std::move(calls))](stream_kind kind) {
    crew workers;
    workers.push_back(make_player(shared, make_streams(kind, 1)));
    return workers;
  };
  return {.name = std::move(name), .make_workers = make_workers, .allows_default_stream = true};
}

}  // namespace

load pair_load() {
  script pairs{.slots = 1};
  while (pairs.cycle.size() < pairs.calls_per_batch) {
    pairs.cycle.push_back({4_KiB, 0});
    pairs.cycle.push_back({0, 0});
  }
  return one_stream_load("pair of 4 KiB", std::move(pairs));
}

load temporaries_load() {
  constexpr std::uint32_t count = 16;
  std::mt19937 random;
  script rounds{.slots = count};
  while (rounds.cycle.size() < 64 * rounds.calls_per_batch) {
    for (std::uint32_t slot = 0; slot < count; ++slot) {
      rounds.cycle.push_back({random_size(random, 1_MiB), slot});
    }
    for (std::uint32_t slot = count; slot > 0; --slot) rounds.cycle.push_back({0, slot - 1});
  }
  return one_stream_load("16 temporaries", std::move(rounds));
}

load churn_load(std::string name, churn const& shape) {
  auto const make_workers = [shape](stream_kind kind) {
    crew workers;
    std::vector<shared_stream> streams;
    while (workers.size() < shape.threads) {
      if (streams.empty() || !shape.threads_share_streams) {
        streams = make_streams(kind, shape.streams);
      }
      workers.push_back(
          make_player(std::make_shared<script>(churn_script(shape, workers.size())), streams));
    }
    return workers;
  };
  load result{std::move(name), make_workers};
  result.warm_up_calls = std::max(result.warm_up_calls, 3 * shape.live);
  result.grows_for_long = true;
  result.allows_default_stream =
      shape.streams == 1 && (shape.threads == 1 || shape.threads_share_streams);
  return result;
}

load threads_load(std::size_t threads) {
  return churn_load(threads == 1 ? "1 thread" : std::to_string(threads) + " threads",
                    {.live = 200, .threads = threads});
}

}  // namespace millpond::bench
