#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <csignal>
#include <cstddef>
#include <string>

namespace millpond {

/// The most calls that a `flight_recorder_adaptor` can be told to keep.
inline constexpr std::size_t max_recorded_calls = std::size_t{1} << 24U;

/// What a `flight_recorder_adaptor` keeps, and where and when it writes.
struct flight_recorder_options {
  /// As for a `logging_adaptor`. Nothing is written there until a log is saved.
  std::string file = "millpond.flight.{pid}.dev{device}.csv";
  /// How many of the latest calls to keep, at 64 bytes each.
  std::size_t calls = 65'536;
  /// Saves a log: `SIGUSR1`, `SIGUSR2`, or zero for none. A handler set earlier is still called.
  int signal = SIGUSR2;
};

namespace detail {

class flight_recorder_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  [[nodiscard]] static layer_share make(layer_share upstream, flight_recorder_options options);

  virtual std::string save() = 0;
};

}  // namespace detail

/// Keeps the live blocks and the latest calls in memory, with their call stacks, however long the
/// program runs. It writes them as a log when a request fails, on a signal, and on `save`.
template <memory_access Access = memory_access::device>
class flight_recorder_adaptor : public resource_handle<Access, detail::flight_recorder_layer> {
 public:
  using resource_handle<Access, detail::flight_recorder_layer>::resource_handle;

  /// Throws `std::invalid_argument` for a bad option, and `std::system_error` if the file could not
  /// be written.
  explicit flight_recorder_adaptor(basic_resource_ref<Access> upstream,
                                   flight_recorder_options const& options = {})
      : resource_handle<Access, detail::flight_recorder_layer>{
            detail::flight_recorder_layer::make(upstream.share(), options)} {}

  /// Writes a log now and returns its name, or throws. An earlier run.csv is kept as run.1.csv.
  std::string save() const { return this->state().save(); }  // NOLINT(modernize-use-nodiscard)
};

template <class Upstream>
flight_recorder_adaptor(Upstream&&, flight_recorder_options const& = {})
    -> flight_recorder_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif
