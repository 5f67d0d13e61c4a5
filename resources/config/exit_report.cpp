#include "adaptors/live_layers.hpp"
#include "config/environment.hpp"
#include "config/installed_stacks.hpp"
#include "core/description/layer_registry.hpp"
#include "core/forks.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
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

void exit_for_leaks(int status, void* /*unused*/) {
  if (status != EXIT_SUCCESS) return;
  std::fflush(nullptr);
  std::_Exit(exit_status_for_leaks());
}

/// Unlike a function given to `atexit`, this runs after the destructors of every static object in
/// the program and in the libraries that use millpond.
[[gnu::destructor]] void report_at_exit() {
  if (is_forked_child) return;
  attempt({.report = "checking the environment"}, report_unused_variables);
  attempt({.report = "listing leaks"}, [] {
    if (!any_tracker_lives()) return;
    for (layer_share const& stack : installed_stacks()) silence_trackers_under_pools(*stack);
    report_leaks_of_trackers();
  });
  // One that is added now runs after every library's destructors, which may still flush files.
  if (exit_status_for_leaks() != 0) on_exit(&exit_for_leaks, nullptr);
}

}  // namespace
}  // namespace millpond::detail
