#pragma once

#include "harness/harness.hpp"

#include <millpond/driver/device.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace millpond::bench {

void add_call_table();
void add_pinning_tables();
void add_sleep_tables();

/// One measurement that fills several cells. It is made when the first of them runs.
template <class Figures>
class joint_measurement {
 public:
  explicit joint_measurement(std::function<Figures()> measure) : measure_{std::move(measure)} {}

  void add(cell const& where, char const* unit, double Figures::* figure) const {
    add_measurement(where, [self = *this, unit, figure](benchmark::State& state) {
      if (!*self.figures_) *self.figures_ = self.measure_();
      state.counters[unit] = (**self.figures_).*figure;
    });
  }

 private:
  std::function<Figures()> measure_;
  std::shared_ptr<std::optional<Figures>> figures_ = std::make_shared<std::optional<Figures>>();
};

/// The simulated device's figures say nothing of a GPU's, so there the sizes are small.
[[nodiscard]] inline std::size_t scaled(std::size_t bytes) {
  return device_is_simulated() ? bytes / 256 : bytes;
}

}  // namespace millpond::bench
