#include "ordering/synchronize_hook.hpp"

#include "core/immortal.hpp"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

struct hook_list {
  std::mutex mutex;
  std::vector<synchronize_hook const*> hooks;
  std::atomic<bool> is_empty{true};
};

}  // namespace

synchronize_hook::synchronize_hook(std::function<void()> function)
    : function_{std::move(function)} {
  auto& all = immortal<hook_list>();
  std::scoped_lock const lock{all.mutex};
  all.hooks.push_back(this);
  all.is_empty = false;
}

synchronize_hook::~synchronize_hook() {
  auto& all = immortal<hook_list>();
  std::scoped_lock const lock{all.mutex};
  std::erase(all.hooks, this);
  all.is_empty = all.hooks.empty();
}

void synchronize_hook::call_all() noexcept {
  auto& all = immortal<hook_list>();
  if (all.is_empty) return;
  std::scoped_lock const lock{all.mutex};
  for (synchronize_hook const* const each : all.hooks) each->function_();
}

}  // namespace millpond::detail
