#include "pools/engine/pool_engine.hpp"
#include "pools/sanitizer/checked_pool.hpp"

#include <millpond/pools/arena_resource.hpp>

#include <absl/strings/str_cat.h>

#include <utility>

namespace millpond::detail {
namespace {

class arena final : public pool_engine, public arena_layer {
 public:
  using pool_engine::pool_engine;
};

engine_options settings_for(memory_amount size, std::size_t bytes, arena_options const& options) {
  return {.name = absl::StrCat("arena(", size.describe(),
                               options.device_fence ? "" : ", device_fence=false", ")"),
          .device_fence = options.device_fence,
          .region_size = bytes};
}

}  // namespace

layer_share make_arena(layer_share upstream, memory_amount size, arena_options const& options) {
  std::size_t const total = active_driver().properties(device_of_pool(upstream.get())).total_memory;
  return make_checked<arena_layer>(std::move(upstream), [&](layer_share below) {
    return layer_share::make<arena>(std::move(below),
                                    settings_for(size, size.bytes(total), options));
  });
}

layer_share make_arena(void* memory, std::size_t bytes, memory_access access,
                       arena_options const& options) {
  engine_options settings = settings_for(bytes, bytes, options);
  settings.region = memory;
  settings.region_access = access;
  return layer_share::make<arena>(layer_share{}, std::move(settings));
}

}  // namespace millpond::detail
