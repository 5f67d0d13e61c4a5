#include "core/description/layer_registry.hpp"

#include "core/immortal.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace millpond::detail {
namespace {

/// Written only while the library loads.
constinit named_layer const* last_named = nullptr;

}  // namespace

named_layer::named_layer(layer_entry (*entry)()) noexcept
    : entry_{entry}, next_{std::exchange(last_named, this)} {}

std::vector<layer_entry> const& named_layer::all_entries() {
  struct registry {
    registry() {
      for (named_layer const* named = last_named; named != nullptr; named = named->next_) {
        entries.push_back(named->entry_());
      }
      std::ranges::sort(entries, {}, [](auto& entry) { return std::tie(entry.role, entry.name); });
    }

    std::vector<layer_entry> entries;
  };
  return immortal<registry>().entries;
}

}  // namespace millpond::detail
