#include "core/description/layer_registry.hpp"

#include <millpond/pools/arena_resource.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <stdexcept>

namespace millpond::detail {
namespace {

/// Whether a percentage passes a size is known only once there is a device.
void check_sizes(layer_options const& given) {
  memory_amount const initial = given.amount("initial").value_or(0);
  memory_amount const most = given.amount("max").value_or(initial);
  if (initial.bytes(0) >= most.bytes(0) && initial.bytes(max_request) > most.bytes(max_request)) {
    throw std::invalid_argument{"a pool's initial size is more than its maximum"};
  }
}

void check_region(layer_options const& given) {
  std::size_t const bytes = given.amount("size")->bytes(max_request);
  if (bytes < default_alignment || bytes > max_request) {
    throw std::invalid_argument{"an arena's size must be from " + format_bytes(default_alignment) +
                                " to " + format_bytes(max_request)};
  }
}

option_spec device_fence() {
  return {"device_fence", option_kind::flag,
          "May wait for the whole device to get back unfenced memory (true)."};
}

named_layer const named_pool{[] {
  return layer_entry{
      .name = "pool",
      .role = layer_role::pool,
      .summary = "Keeps freed memory and reuses it in stream order. Grows on demand.",
      .options = {{"initial", option_kind::amount, "Reserved at the start (0)."},
                  {"max", option_kind::amount, "The most that it reserves (no cap)."},
                  device_fence()},
      .check = check_sizes,
      .default_upstream = []() -> std::string_view {
        return pools_map_pages_by_default() ? "virtual" : "cuda";
      },
      .make =
          [](layer_request const& request) {
            return make_pool(request.below,
                             {request.amount("initial").value_or(0), request.amount("max"),
                              request.flag("device_fence", true)});
          }};
}};

named_layer const named_arena{[] {
  return layer_entry{
      .name = "arena",
      .role = layer_role::pool,
      .summary = "Divides one region, taken at the start, and never grows.",
      .options = {{"size", option_kind::amount, "Of the region.", true}, device_fence()},
      .check = check_region,
      .make = [](layer_request const& request) {
        return make_arena(request.below, request.amount("size").value_or(0),
                          {request.flag("device_fence", true)});
      }};
}};

}  // namespace
}  // namespace millpond::detail
