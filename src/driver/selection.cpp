#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/immortal.hpp"
#include "core/quantity.hpp"
#include "driver/cuda/cuda_driver.hpp"
#include "driver/driver.hpp"
#include "driver/resets.hpp"
#include "driver/simulated/options.hpp"

#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <stdexcept>

namespace millpond {
namespace detail {
namespace {

/// Empty for the GPU.
using device_choice = std::optional<simulated::options>;

constexpr std::size_t largest_memory = 64_TiB;

device_choice parse_choice(std::string_view description, char const* source) {
  auto const refuse = [&](std::string const& cause) {
    return std::invalid_argument{detail::formatted(
        "%s \"%s\": %s. The choices are gpu, simulated, and simulated(count=2, memory=16GiB)",
        source, std::string{description}, cause)};
  };
  std::string text = absl::AsciiStrToLower(std::string{description});
  std::erase_if(text, absl::ascii_isspace);
  if (text.empty() || text == "gpu") return std::nullopt;
  absl::string_view rest = text;
  if (!absl::ConsumePrefix(&rest, "simulated")) throw refuse("no such device");
  if (!rest.empty() && !(absl::ConsumePrefix(&rest, "(") && absl::ConsumeSuffix(&rest, ")"))) {
    throw refuse("options go in round brackets");
  }
  simulated::options chosen;
  for (absl::string_view option : absl::StrSplit(rest, ',', absl::SkipEmpty{})) {
    if (absl::ConsumePrefix(&option, "count=")) {
      if (!absl::SimpleAtoi(option, &chosen.count) || chosen.count < 1 ||
          chosen.count > simulated::most_devices) {
        throw refuse(detail::formatted("count must be from 1 to %d", simulated::most_devices));
      }
    } else if (absl::ConsumePrefix(&option, "memory=")) {
      std::optional<std::size_t> const bytes = to_bytes(read_quantity(std::string{option}));
      if (!bytes || *bytes == 0 || *bytes > largest_memory) {
        throw refuse("memory must be a size up to 64TiB");
      }
      chosen.memory = *bytes;
    } else {
      throw refuse(detail::formatted("no such option as \"%s\"", option));
    }
  }
  return chosen;
}

constinit std::atomic<driver*> in_use{nullptr};
constinit bool is_simulated = false;  // set before `in_use`

struct selection {
  std::mutex mutex;
  device_choice choice;

  void start(device_choice const& chosen) {
    if (is_forked_child) refuse_forked_child();
    driver& started = chosen ? simulated::start(*chosen) : cuda::the_driver();
    choice = chosen;
    is_simulated = chosen.has_value();
    in_use.store(&started, std::memory_order_release);
  }
};

void leave_device_to_parent() {
  immortal<selection>().mutex.unlock();
  if (in_use.exchange(nullptr) == nullptr) return;
  is_forked_child = true;
  is_reset_suspected = false;
  announce_device_loss();
}

/// A fork waits for a start that is under way, so that the child finds all of it or none.
[[gnu::constructor]] void watch_for_forks() {
  static_cast<void>(immortal<selection>());
  pthread_atfork([] { immortal<selection>().mutex.lock(); },
                 [] { immortal<selection>().mutex.unlock(); }, &leave_device_to_parent);
}

[[gnu::noinline]] driver& start_from_environment() {
  auto& selected = immortal<selection>();
  std::scoped_lock const lock{selected.mutex};
  if (in_use == nullptr) {
    char const* const text = std::getenv("MILLPOND_DEVICE");  // NOLINT(concurrency-mt-unsafe)
    selected.start(parse_choice(text != nullptr ? text : "", "MILLPOND_DEVICE"));
  }
  return *in_use;
}

}  // namespace

driver& active_driver() {
  driver* const started = in_use.load(std::memory_order_acquire);
  return started != nullptr ? *started : start_from_environment();
}

}  // namespace detail

void select_device(std::string_view description) {
  detail::device_choice const chosen = detail::parse_choice(description, "device");
  auto& selected = detail::immortal<detail::selection>();
  std::scoped_lock const lock{selected.mutex};
  if (detail::in_use == nullptr) {
    selected.start(chosen);
  } else if (chosen != selected.choice) {
    throw std::logic_error{detail::formatted(
        "cannot select \"%s\": %s is already in use. Select before any other call of millpond",
        std::string{description}, selected.choice ? "another simulated device" : "the GPU")};
  }
}

bool gpu_is_available() noexcept {
  try {
    return !detail::is_forked_child && detail::cuda::the_driver().device_count() > 0;
  } catch (...) {
    return false;
  }
}

bool device_is_simulated() {
  static_cast<void>(detail::active_driver());
  return detail::is_simulated;
}

}  // namespace millpond
