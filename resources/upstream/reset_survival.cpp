#include "upstream/reset_survival.hpp"

#include <millpond/upstream/async_resource.hpp>
#include <millpond/upstream/host_resource.hpp>
#include <millpond/upstream/system_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <algorithm>

namespace millpond::detail {
namespace {

template <class... Kinds>
bool is_one_of(layer const& candidate) {
  return ((dynamic_cast<Kinds const*>(&candidate) != nullptr) || ...);
}

}  // namespace

bool outlasts_resets(layer const& stack) {
  std::vector<layer*> const below = stack.upstreams();
  if (below.empty()) return is_one_of<virtual_layer, async_layer, system_layer, host_layer>(stack);
  return std::ranges::all_of(below, [](layer const* each) { return outlasts_resets(*each); });
}

}  // namespace millpond::detail
