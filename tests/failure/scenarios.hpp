#pragma once

#include "failure/injector.hpp"
#include "support/test_device.hpp"

#include <millpond/core/resource_ref.hpp>
#include <millpond/ordering/stream.hpp>

#include <cstddef>

namespace millpond::test {

/// Made before any failure is planned.
struct stream_set {
  stream owned{stream_flags::non_blocking};
  stream other{stream_flags::non_blocking};
  raw_stream raw = make_raw_stream();
};

struct setting {
  injector& failure;
  resource_ref stack;
  stream_set const& streams;
  /// No scenario has more than `most_units` of these live.
  std::size_t unit;
};

inline constexpr std::size_t most_units = 80;

/// Each is a correct program that goes on after any call fails, checks that its data is whole, and
/// ends with everything freed.
namespace scenarios {

/// Every kind of stream, waits, page moves, `record_use`, growth in place and by moving, `trim`.
void streams(setting const& given);
/// Enough small blocks that tables grow, with labels, under a leak check.
void many_blocks(setting const& given);
/// A forked capture with an input, temporaries and an output, launched beside other work.
void graphs(setting const& given);
/// Tags that are kept and discarded, with a free and a trim while they sleep.
void sleeping(setting const& given);
void containers(setting const& given);
/// Streams, scopes, a graph group, a change of cap and of the current resource.
void setting_up(setting const& given);

}  // namespace scenarios
}  // namespace millpond::test
