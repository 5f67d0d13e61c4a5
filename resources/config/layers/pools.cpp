#include "core/description/layer_registry.hpp"

#include <millpond/pools/arena_resource.hpp>
#include <millpond/pools/binning_resource.hpp>
#include <millpond/pools/fixed_size_resource.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/pools/scratch_resource.hpp>

#include <stdexcept>

namespace millpond::detail {
namespace {

/// Whether a percentage passes a size is known only once there is a device.
void check_sizes(layer_options const& given) {
  memory_amount const initial = given.amount("initial").value_or(0);
  auto const passes = [&](char const* option) {
    memory_amount const most = given.amount(option).value_or(initial);
    return initial.bytes(0) >= most.bytes(0) &&
           initial.bytes(max_request) > most.bytes(max_request);
  };
  if (passes("max")) throw std::invalid_argument{"a pool's initial size is more than its maximum"};
  if (passes("keep")) throw std::invalid_argument{"a pool's initial size is more than it may keep"};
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
                  device_fence(),
                  {"keep", option_kind::amount,
                   "Past this size it gives idle memory back (keeps all)."}},
      .check = check_sizes,
      .default_upstream = []() -> std::string_view {
        return pools_map_pages_by_default() ? "virtual" : "cuda";
      },
      .make =
          [](layer_request const& request) {
            return make_pool(request.below,
                             {request.amount("initial").value_or(0), request.amount("max"),
                              request.flag("device_fence", true), request.amount("keep")});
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

fixed_size_options fixed_size_options_in(layer_options const& given) {
  return {*given.size("block"), given.count("blocks_per_chunk").value_or(0)};
}

layer_entry fixed_size() {
  return {
      .name = "fixed_size",
      .role = layer_role::pool,
      .summary = "Serves blocks of one size",
      .options = {{"block", option_kind::size, "the size of every block", true},
                  {"blocks_per_chunk", option_kind::count,
                   "taken from upstream at a time (default: 2 to 32 MiB of them)"}},
      .check =
          [](layer_options const& given) { fixed_size_layer::check(fixed_size_options_in(given)); },
      .make =
          [](layer_request const& given) {
            return fixed_size_layer::make(given.below, fixed_size_options_in(given));
          }};
}

binning_options binning_options_in(layer_options const& given) {
  binning_options const otherwise;
  return {given.size("min").value_or(otherwise.min_size),
          given.size("max").value_or(otherwise.max_size)};
}

binning_layer::added_bins bins_in(layer_options const& given) {
  auto const sizes = given.all<std::size_t>("up_to");
  binning_layer::added_bins bins;
  for (layer_share& stack : given.all<layer_share>("bin")) bins.emplace_back(0, std::move(stack));
  if (bins.size() != sizes.size()) throw std::invalid_argument{"give one up_to for each bin"};
  for (std::size_t index = 0; index < bins.size(); ++index) bins[index].first = sizes[index];
  return bins;
}

layer_entry binning() {
  return {
      .name = "binning",
      .role = layer_role::pool,
      .summary = "Routes by size to bins, and what fits none upstream",
      .options = {{"min", option_kind::size, "the smallest power-of-two bin (default: 256)"},
                  {"max", option_kind::size, "the largest, or 0 for none (default: 1MiB)"},
                  {"up_to", option_kind::size, "the size of an added bin; repeats", false, true},
                  {"bin", option_kind::stack, "the stack of that bin; repeats", false, true}},
      .check =
          [](layer_options const& given) {
            binning_layer::check(binning_options_in(given), bins_in(given));
          },
      .make =
          [](layer_request const& given) {
            return binning_layer::make(given.below, binning_options_in(given), bins_in(given));
          }};
}

layer_entry scratch() {
  return {
      .name = "scratch",
      .role = layer_role::pool,
      .summary = "Bumps a pointer for the first stream that uses it; others go upstream",
      .options = {{"chunk", option_kind::size, "the least taken from upstream (default: 2MiB)"}},
      .make = [](layer_request const& given) {
        return scratch_layer::make(given.below, std::nullopt,
                                   {given.size("chunk").value_or(scratch_options{}.chunk_size)});
      }};
}

named_layer const named_fixed_size{fixed_size};
named_layer const named_binning{binning};
named_layer const named_scratch{scratch};

}  // namespace
}  // namespace millpond::detail
