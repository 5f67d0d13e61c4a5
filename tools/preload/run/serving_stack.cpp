#include "preload/run/serving_stack.hpp"

#include "preload/run/process.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/find_layer.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/driver/peer_access.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <absl/strings/str_cat.h>
#include <link.h>

#include <array>
#include <atomic>
#include <string_view>

namespace millpond::run {
namespace {

/// The driver carves smaller blocks from its own pages, sooner than a free can wait for the device.
constexpr std::size_t largest_small_block = 1_MiB;

/// These keep a block registered with a network card until they see the driver free it, so the card
/// could go on using pages that the pool has moved.
bool has_registration_cache() {
  static constinit std::atomic<unsigned long long> loads_checked{0};
  static constinit std::atomic<bool> was_found{false};
  unsigned long long loads = 0;
  auto const check = [](dl_phdr_info* module, std::size_t /*size*/, void* count) {
    *static_cast<unsigned long long*>(count) = module->dlpi_adds;
    if (module->dlpi_adds == loads_checked) return 1;
    std::string_view const path = module->dlpi_name;
    std::string_view const name = path.substr(path.rfind('/') + 1);
    for (char const* const library : {"libucp", "libfabric", "libnixl", "libgdrapi"}) {
      if (!name.starts_with(library) || was_found.exchange(true)) continue;
      note(absl::StrCat("cudaMalloc was left to the driver in a process that loaded ", library,
                        ", which would not see the pool's frees"));
    }
    return 0;
  };
  dl_iterate_phdr(check, &loads);
  loads_checked = loads;
  return was_found;
}

/// Mapped pages must be open to each other device, or `cudaMemcpy` between the two would fail.
bool can_open_to_all(detail::layer& stack, int owner) {
  for (int peer = 0; peer < device_count(); ++peer) {
    if (can_access_peer(peer, owner) || detail::find_layer_in<virtual_resource>(stack) == nullptr)
      continue;
    note(
        "cudaMalloc was left to the driver, as not all devices are peers. Use --resource "
        "'pool | cuda'");
    return false;
  }
  detail::open_pages_to_peers(owner);
  return true;
}

enum class verdict : std::uint8_t { unknown, serves, leaves_to_driver };

bool is_fit_for(detail::layer& stack, int device) {
  static constinit std::array<std::atomic<verdict>, host_place> verdicts{};
  if (verdicts[device] == verdict::unknown) {
    // This makes the block that waits for the device. It keeps the driver's page of small blocks.
    static_cast<void>(available_device_memory(device));
    verdicts[device] = can_open_to_all(stack, device) ? verdict::serves : verdict::leaves_to_driver;
  }
  return verdicts[device] == verdict::serves;
}

}  // namespace

detail::layer_share stack_to_serve(context const& current, std::size_t bytes) {
  if (!current.is_primary) {
    note("cuMemAlloc was left to the driver in a context other than the primary one");
    return {};
  }
  detail::layer_share stack;
  try {
    stack = per_device_resource(current.device).share();
  } catch (std::exception const& error) {
    note(absl::StrCat("the stack could not be made: ", error.what()));
    throw;
  }
  // A stack over the program's own resource may be what is calling now.
  if (!stack->knows_sizes() || !is_fit_for(*stack, current.device)) return {};
  // Any adaptor is there to see every block.
  if (bytes <= largest_small_block && dynamic_cast<detail::pool_layer*>(stack.get()) != nullptr)
    return {};
  return has_registration_cache() ? detail::layer_share{} : stack;
}

}  // namespace millpond::run
