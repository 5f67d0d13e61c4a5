// Sleep and wake of 16 GiB, in the blocks of a language model's weights.

#include "driver/host_memory.hpp"
#include "driver/transfers.hpp"
#include "sleep/tables.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/ordering/stream.hpp>

#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>
#include <vector>

namespace millpond::bench {
namespace {

constexpr int rounds = 5;

struct sleep_figures {
  double first_sleep;
  double later_sleep;
  double wake;
  double left_on_device;
  double pinning_each_block;
  double copy_down;
  double copy_up;
};

class model {
 public:
  explicit model(resource_ref stack) {
    constexpr std::array layer{32_MiB,  8_MiB,   8_MiB, 32_MiB, 112_MiB,
                               112_MiB, 112_MiB, 8_KiB, 8_KiB};
    for (std::size_t left = scaled(16_GiB); left != 0; left -= blocks_.back().size()) {
      std::size_t const bytes = std::min(left, scaled(layer[blocks_.size() % layer.size()]));
      blocks_.emplace_back(bytes, on_, stack);
      copies_.fill(queue(), blocks_.back().data(), value_of(blocks_.size() - 1), bytes);
    }
    on_.synchronize();
  }

  /// Throws unless each block still ends in its own value.
  void check() const {
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      auto const* const end =
          static_cast<std::byte const*>(blocks_[index].data()) + blocks_[index].size();
      std::byte seen{};
      copies_.copy(queue(), &seen, end - 1, 1);
      on_.synchronize();
      if (seen != value_of(index)) throw std::runtime_error{"a block has changed in its sleep"};
    }
  }

  [[nodiscard]] double time_pinning_each_block() const {
    auto& cuda = detail::active<detail::host_memory>();
    std::vector<void*> saved;
    double const time = milliseconds_of([&] {
      for (device_buffer const& each : blocks_) {
        if (saved.emplace_back(cuda.allocate_pinned(queue().device, each.size())) == nullptr)
          throw std::bad_alloc{};
        copies_.copy(queue(), saved.back(), each.data(), each.size());
      }
      on_.synchronize();
    });
    for (void* const each : saved) cuda.free_pinned(queue().device, each);
    return time;
  }

 private:
  [[nodiscard]] static std::byte value_of(std::size_t index) {
    return static_cast<std::byte>(1 + (index % 255));
  }
  [[nodiscard]] detail::device_stream queue() const { return {current_device(), on_.get()}; }

  detail::transfers& copies_ = detail::active<detail::transfers>();
  stream on_{stream_flags::non_blocking};
  std::vector<device_buffer> blocks_;
};

void measure_plain_copies(sleep_figures& figures) {
  std::size_t const bytes = scaled(16_GiB);
  stream const on{stream_flags::non_blocking};
  device_buffer on_device{bytes, on, make_resource("cuda")};
  device_buffer on_host{bytes, on, make_resource("pinned")};
  auto const time_copy = [&](device_buffer& to, device_buffer const& from) {
    std::vector<double> times(3);
    for (double& each : times) {
      each = milliseconds_of([&] {
        detail::active<detail::transfers>().copy({current_device(), on.get()}, to.data(),
                                                 from.data(), bytes);
        on.synchronize();
      });
    }
    return median(times);
  };
  figures.copy_down = time_copy(on_host, on_device);
  figures.copy_up = time_copy(on_device, on_host);
}

sleep_figures measure_sleep() {
  sleep_figures figures{};
  {
    std::size_t const free_at_start = available_device_memory().free;
    any_resource const stack = make_resource("pool");
    model const weights{stack};
    figures.first_sleep = milliseconds_of([&] { stack.sleep(); });
    figures.left_on_device =
        (static_cast<double>(free_at_start) - static_cast<double>(available_device_memory().free)) /
        1_MiB;
    std::vector<double> sleeps;
    std::vector<double> wakes;
    for (int round = 0; round < rounds; ++round) {
      if (round != 0) sleeps.push_back(milliseconds_of([&] { stack.sleep(); }));
      wakes.push_back(milliseconds_of([&] { stack.wake(); }));
    }
    weights.check();
    figures.later_sleep = std::ranges::max(sleeps);
    figures.wake = std::ranges::max(wakes);
    stack.trim();
    figures.pinning_each_block = weights.time_pinning_each_block();
  }
  measure_plain_copies(figures);
  return figures;
}

}  // namespace

void add_sleep_tables() {
  joint_measurement<sleep_figures> const figures{measure_sleep};
  figures.add({"first sleep", "16 GiB", "pinning and copying each block"}, "ms",
              &sleep_figures::pinning_each_block);
  figures.add({"first sleep", "16 GiB", "millpond"}, "ms", &sleep_figures::first_sleep);
  figures.add({"16 GiB", "the slowest later sleep", "one pinned copy"}, "ms",
              &sleep_figures::copy_down);
  figures.add({"16 GiB", "the slowest later sleep", "millpond"}, "ms", &sleep_figures::later_sleep);
  figures.add({"16 GiB", "the slowest wake", "one pinned copy"}, "ms", &sleep_figures::copy_up);
  figures.add({"16 GiB", "the slowest wake", "millpond"}, "ms", &sleep_figures::wake);
  figures.add({"left on the device", "16 GiB asleep", "millpond"}, "MiB",
              &sleep_figures::left_on_device);
}

}  // namespace millpond::bench
