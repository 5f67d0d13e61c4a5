#include "core/call_watchers.hpp"

namespace millpond::detail {
namespace {

constinit std::atomic<call_watcher*> behind{nullptr};

}  // namespace

constinit std::atomic<call_watcher*> active_call_watcher{nullptr};

void set_call_watcher(call_watcher* watcher) noexcept {
  call_watcher* before = behind.exchange(watcher);
  active_call_watcher.compare_exchange_strong(before, watcher);
}

void put_watcher_in_front(call_watcher& first) noexcept { active_call_watcher = &first; }

call_watcher* watcher_behind() noexcept { return behind; }

}  // namespace millpond::detail
