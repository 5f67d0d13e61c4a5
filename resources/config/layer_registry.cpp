#include "config/layer_registry.hpp"

#include "config/option_values.hpp"
#include "core/immortal.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace millpond {
namespace detail {
namespace {

/// Written only while the library loads.
constinit layer_family const* last_family = nullptr;

}  // namespace

layer_family::layer_family(std::vector<layer_entry> (*entries)()) noexcept
    : entries_{entries}, next_{std::exchange(last_family, this)} {}

std::vector<layer_entry> const& layer_family::all_entries() {
  struct registry {
    registry() {
      for (layer_family const* family = last_family; family != nullptr; family = family->next_) {
        for (layer_entry& entry : family->entries_()) entries.push_back(std::move(entry));
      }
      std::ranges::sort(entries, {}, [](auto& entry) { return std::tie(entry.role, entry.name); });
    }

    std::vector<layer_entry> entries;
  };
  return immortal<registry>().entries;
}

}  // namespace detail

std::vector<layer_summary> list_layers() {
  std::vector<layer_summary> layers;
  for (detail::layer_entry const& entry : detail::layer_family::all_entries()) {
    layers.push_back({std::string{entry.name}, entry.role, std::string{entry.summary}});
    for (detail::option_spec const& option : entry.options) {
      layers.back().options.push_back({std::string{option.name}, detail::placeholder_of(option),
                                       std::string{option.help}, option.required});
    }
  }
  return layers;
}

}  // namespace millpond
