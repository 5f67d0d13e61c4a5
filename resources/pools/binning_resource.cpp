#include "core/block_map.hpp"
#include "core/format.hpp"
#include "core/reporting.hpp"
#include "pools/chunk_directory.hpp"
#include "pools/routing.hpp"

#include <millpond/driver/device.hpp>
#include <millpond/pools/binning_resource.hpp>
#include <millpond/pools/fixed_size_resource.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

namespace millpond::detail {
namespace {

/// No bin of ours takes more from upstream at a time, unless for one block.
constexpr std::size_t largest_chunk = 32_MiB;

std::string name_of(binning_options const& options, binning_layer::added_bins const& added) {
  std::vector<std::string> given;
  if (options.min_size != binning_options{}.min_size) {
    given.push_back("min=" + memory_amount{options.min_size}.describe());
  }
  if (options.max_size != binning_options{}.max_size) {
    given.push_back("max=" + memory_amount{options.max_size}.describe());
  }
  for (auto const& [up_to, resource] : added) {
    given.push_back(absl::StrCat("up_to=", memory_amount{up_to}.describe(), ", bin=(",
                                 resource->describe(), ")"));
  }
  return with_options("binning", given);
}

class routing_layer final : public binning_layer {
 public:
  routing_layer(std::vector<layer*> targets, int device, binning_options const& options,
                added_bins const& added)
      : binning_layer{device, common_access(targets)},
        name_{name_of(options, added)},
        targets_{std::move(targets)} {
    std::vector<route> routes{{~std::size_t{0}, layer_share{*targets_.front()}, kind::upstream}};
    for (auto const& [up_to, resource] : added) routes.push_back({up_to, resource, kind::added});
    scoped_device const current{device};
    for (std::size_t size = options.min_size; size <= options.max_size; size *= 2) {
      if (std::ranges::find(routes, size, &route::up_to) != routes.end()) continue;
      layer_share const source = chunks_->source_for(size, routes.front().target);
      routes.push_back({size, fixed_size_layer::make(source, {size}), kind::power_of_two});
    }
    std::ranges::sort(routes, {}, &route::up_to);
    routes_ = std::move(routes);
    for (std::size_t width = 0; width < first_route_.size(); ++width) {
      std::size_t const least = width == 0 ? 0 : (std::size_t{1} << (width - 1)) + 1;
      first_route_[width] = &*std::ranges::lower_bound(routes_, least, {}, &route::up_to);
    }
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    route const& chosen = route_of(bytes);
    void* const block =
        allocate_or_trim(*this, [&] { return chosen.target->allocate(stream, bytes, alignment); });
    if (chosen.made_as == kind::added) {
      absl::Cleanup undo = [&] { chosen.target->deallocate(stream, block, bytes, alignment); };
      in_added_bins_.add(block, {bytes, chosen.target.get()});
      std::move(undo).Cancel();
    }
    return block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    route const& chosen = route_of(bytes);
    layer* target = chosen.target.get();
    // Our bins know their blocks. The others may not, and upstream would take a chunk for a block.
    if (chosen.made_as != kind::power_of_two) {
      auto const added = in_added_bins_.take(block, bytes);
      if (added ? added->bytes != bytes : chosen.made_as == kind::added) {
        report_bad_free(*this, block, bytes, added ? std::optional{added->bytes} : std::nullopt);
        return;
      }
      if (!added && bytes <= largest_chunk) target = &holder_of(block);
    }
    target->deallocate(stream, block, bytes, alignment);
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    route const& chosen = route_of(bytes);
    if (chosen.made_as == kind::added || new_bytes > chosen.up_to) return nullptr;
    return chosen.target->grow(stream, block, bytes, new_bytes, alignment);
  }

  [[nodiscard]] bool knows_sizes() const override {
    return std::ranges::all_of(targets_, &layer::knows_sizes);
  }
  std::size_t size_of(void* block) noexcept override {
    auto const added = in_added_bins_.find(block);
    return added ? added->bytes : holder_of(block).size_of(block);
  }

  void record_use(void* block, stream_ref stream) override {
    auto const added = in_added_bins_.find(block);
    (added ? *added->note : holder_of(block)).record_use(block, stream);
  }

  void trim() override {
    for (route const& each : routes_) each.target->trim();  // upstream comes last
  }

  /// To upstream the chunks of our bins are live, so their idle part comes off.
  memory_usage usage() override {
    memory_usage bins;
    for (route const& each : routes_) {
      if (each.made_as != kind::power_of_two) continue;
      memory_usage const part = each.target->usage();
      bins.live += part.live;
      bins.reserved += part.reserved;
    }
    memory_usage total = layer::usage();
    total.live = std::max(total.live, bins.reserved) - bins.reserved + bins.live;
    total.reserved = std::max(total.reserved, bins.reserved);
    total.peak_live = std::max(total.peak_live, total.live);
    total.peak_reserved = std::max(total.peak_reserved, total.reserved);
    return total;
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::vector<layer*> upstreams() const override { return targets_; }

 private:
  enum class kind : std::uint8_t { power_of_two, added, upstream };
  struct route {
    std::size_t up_to;
    layer_share target;
    kind made_as;
  };

  [[nodiscard]] route const& route_of(std::size_t bytes) const noexcept {
    route const* chosen = first_route_[std::bit_width(bytes - 1)];
    while (chosen->up_to < bytes) ++chosen;
    return *chosen;
  }

  /// The bin of ours whose chunk holds the block, or else upstream.
  [[nodiscard]] layer& holder_of(void* block) const noexcept {
    std::optional<std::size_t> const bin_size = chunks_->owner_of(block);
    return *(bin_size ? route_of(*bin_size) : routes_.back()).target;
  }

  std::string name_;
  std::vector<layer*> targets_;  // upstream, then the added bins
  std::shared_ptr<chunk_directory> chunks_ = std::make_shared<chunk_directory>();
  std::vector<route> routes_;  // by size
  std::array<route const*, 65> first_route_{};
  block_map<layer*> in_added_bins_;
};

}  // namespace

void binning_layer::check(binning_options const& options, added_bins const& added) {
  bool const has_range = is_power_of_two(options.max_size) &&
                         options.min_size <= options.max_size && options.max_size <= max_request;
  if (!is_power_of_two(options.min_size) || (options.max_size != 0 && !has_range)) {
    throw std::invalid_argument{
        absl::StrCat("bins run from one power of two to the same or a larger one, not from ",
                     memory_amount{options.min_size}.describe(), " to ",
                     memory_amount{options.max_size}.describe())};
  }
  std::vector<std::size_t> added_sizes(added.size());
  std::ranges::transform(added, added_sizes.begin(), [](auto const& bin) { return bin.first; });
  std::ranges::sort(added_sizes);
  if (std::ranges::adjacent_find(added_sizes) != added_sizes.end() ||
      (!added_sizes.empty() && (added_sizes.front() == 0 || added_sizes.back() > max_request))) {
    throw std::invalid_argument{"each added bin needs a size of its own, from 1 B to " +
                                format_bytes(max_request)};
  }
}

layer_share binning_layer::make(layer_share const& upstream, binning_options const& options,
                                added_bins const& added) {
  std::vector<layer*> targets{upstream.get()};
  for (auto const& bin : added) targets.push_back(bin.second.get());
  check(options, added);
  int const device = common_device(targets);
  return layer_share::make<routing_layer>(
      std::move(targets), device == any_device ? current_device() : device, options, added);
}

}  // namespace millpond::detail
