#include "core/description/layer_registry.hpp"

#include <millpond/pools/binning_resource.hpp>
#include <millpond/pools/fixed_size_resource.hpp>
#include <millpond/pools/scratch_resource.hpp>

#include <stdexcept>

namespace millpond::detail {
namespace {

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
