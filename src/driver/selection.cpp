#include "core/description/option_reader.hpp"
#include "core/device_set.hpp"
#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/immortal.hpp"
#include "driver/cuda/cuda_driver.hpp"
#include "driver/driver.hpp"
#include "driver/resets.hpp"
#include "driver/simulated/options.hpp"

#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/ascii.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <stdexcept>

/// Defined only under `millpond run`, which then watches the blocks of every stack.
extern "C" [[gnu::weak]] void millpond_preload_start() noexcept;

namespace millpond {
namespace detail {
namespace {

/// Empty for the GPU.
using device_choice = std::optional<simulated::options>;

constexpr std::size_t largest_memory = 64_TiB;

/// A device's description may have spaces anywhere, empty options, and a plus before a number.
std::string without_filler(std::string_view description) {
  std::string text;
  for (char const next : description) {
    bool const is_filler = absl::ascii_isspace(next) || (next == '+' && text.ends_with('=')) ||
                           (next == ',' && (text.ends_with('(') || text.ends_with(',')));
    if (!is_filler) text += next;
  }
  return text;
}

device_choice read_device(std::string_view description, std::string_view origin) {
  std::string const text = without_filler(description);
  text_cursor cursor{text, origin};
  std::string const name = cursor.take_name();
  if (text.empty() || (name == "gpu" && cursor.at_end())) return std::nullopt;
  if (name != "simulated") {
    cursor.fail_at(0,
                   "no such device; the choices are gpu, simulated, and "
                   "simulated(count=2, memory=16GiB)");
  }
  std::array const specs{option_spec{.name = "count", .kind = option_kind::count, .repeats = true},
                         option_spec{.name = "memory", .kind = option_kind::size, .repeats = true}};
  layer_options const given = read_options(cursor, 0, name, specs);
  if (!cursor.at_end()) cursor.fail_expecting("options in round brackets, or the end");

  simulated::options chosen;
  for (std::size_t const count : given.all<std::size_t>("count")) {
    if (count < 1 || count > max_devices) {
      cursor.fail_at(0, formatted("count must be from 1 to %d", max_devices));
    }
    chosen.count = static_cast<int>(count);
  }
  for (std::size_t const bytes : given.all<std::size_t>("memory")) {
    if (bytes == 0 || bytes > largest_memory)
      cursor.fail_at(0, "memory must be a size up to 64TiB");
    chosen.memory = bytes;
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
    if (millpond_preload_start != nullptr) millpond_preload_start();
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
    selected.start(read_device(text != nullptr ? text : "", "MILLPOND_DEVICE"));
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
  detail::device_choice const chosen = detail::read_device(description, "device");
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
