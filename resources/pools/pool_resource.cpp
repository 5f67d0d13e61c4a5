#include "core/format.hpp"
#include "pools/engine/pool_engine.hpp"
#include "pools/sanitizer/checked_pool.hpp"
#include "pools/sleep/tagged_pool.hpp"

#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <absl/strings/str_cat.h>

#include <stdexcept>
#include <utility>

namespace millpond::detail {
namespace {

pool_engine& engine_of(layer& pool) { return static_cast<pool_engine&>(unchecked_pool(pool)); }

std::string name_of(pool_options const& options) {
  std::vector<std::string> given;
  if (options.initial_size != 0) given.push_back("initial=" + options.initial_size.describe());
  if (options.max_size) given.push_back("max=" + options.max_size->describe());
  if (!options.device_fence) given.emplace_back("device_fence=false");
  return with_options("pool", given);
}

}  // namespace

bool pools_map_pages_by_default() {
  // compute-sanitizer cannot be told of the blocks in mapped memory.
  return active_driver().properties(active_driver().current_device()).page_granularity != 0 &&
         attached_sanitizer() == nullptr;
}

layer_share make_pool(layer_share upstream, pool_options const& options) {
  if (!upstream) {
    upstream = pools_map_pages_by_default() ? virtual_resource{}.share() : cuda_resource{}.share();
  }
  std::size_t const total = active_driver().properties(device_of_pool(upstream.get())).total_memory;
  std::size_t const initial = options.initial_size.bytes(total);
  engine_options settings{.name = name_of(options), .device_fence = options.device_fence};
  if (options.max_size) settings.max_size = options.max_size->bytes(total);
  if (settings.max_size && initial > *settings.max_size) {
    throw std::invalid_argument{absl::StrCat("a pool's initial size, ", format_bytes(initial),
                                             ", is more than its maximum, ",
                                             format_bytes(*settings.max_size))};
  }
  return make_checked<pool_layer>(std::move(upstream), [&](layer_share below) {
    layer_share pool = layer_share::make<tagged_pool>(std::move(below), std::move(settings));
    static_cast<pool_engine&>(*pool).reserve(initial);
    return pool;
  });
}

void set_pool_cap(layer& pool, std::optional<memory_amount> cap) {
  std::size_t const total = active_driver().properties(pool.device()).total_memory;
  engine_of(pool).set_cap(cap ? std::optional{cap->bytes(total)} : std::nullopt);
}

void reset_pool_peaks(layer& pool) { engine_of(usable_here(pool)).reset_peaks(); }

std::vector<std::span<std::byte>> pool_idle_ranges(layer& pool) {
  return engine_of(usable_here(pool)).idle_ranges();
}

std::size_t pool_shortages(layer& pool) { return engine_of(usable_here(pool)).shortages(); }

}  // namespace millpond::detail
