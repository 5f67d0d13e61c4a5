#include "adaptors/live_layers.hpp"
#include "config/installed_stacks.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <string>

namespace millpond::detail {
namespace {

bool is_pool(layer const& candidate) {
  std::string const name = candidate.name();
  return std::ranges::any_of(named_layer::all_entries(), [&](layer_entry const& entry) {
    return entry.role == layer_role::pool && entry.name == name.substr(0, name.find('('));
  });
}

/// An installed pool is never destroyed, so what it holds of its upstream at exit is no leak.
void silence_trackers_under_pools(layer& stack) {
  if (is_pool(stack)) {
    silence_trackers(stack);
    return;
  }
  for (layer* const upstream : stack.upstreams()) silence_trackers_under_pools(*upstream);
}

/// Unlike a function given to `atexit`, this runs after the destructors of every static object in
/// the program and in the libraries that use millpond.
[[gnu::destructor]] void report_leaks_at_exit() {
  attempt({.report = "listing leaks"}, [] {
    if (is_forked_child || !any_tracker_lives()) return;
    for (layer_share const& stack : installed_stacks()) silence_trackers_under_pools(*stack);
    report_leaks_of_trackers();
  });
}

}  // namespace
}  // namespace millpond::detail
