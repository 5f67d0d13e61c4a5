#include "core/call_watchers.hpp"

#include "core/immortal.hpp"

#include <array>

namespace millpond::detail {
namespace {

constinit std::array<std::atomic<call_watcher*>, 3> watchers{};

call_watcher* first_from(std::size_t place) noexcept {
  for (; place < watchers.size(); ++place) {
    if (call_watcher* const found = watchers[place]) return found;
  }
  return nullptr;
}

class direct_calls final : public call_watcher {
 public:
  void* allocate(layer& stack, stream_ref stream, std::size_t bytes,
                 std::size_t alignment) override {
    return stack.allocate(stream, bytes, alignment);
  }
  void deallocate(layer& stack, stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    stack.deallocate(stream, block, bytes, alignment);
  }
  void* grow(layer& stack, stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    return stack.grow(stream, block, bytes, new_bytes, alignment);
  }
};

/// Made while the library loads, as a free may not fail for lack of host memory.
call_watcher& direct = immortal<direct_calls>();

}  // namespace

constinit std::atomic<call_watcher*> active_call_watcher{nullptr};

void set_call_watcher(watcher_place place, call_watcher* watcher) noexcept {
  watchers[static_cast<std::size_t>(place)] = watcher;
  call_watcher* seen = active_call_watcher;
  while (!active_call_watcher.compare_exchange_weak(seen, first_from(0))) {
  }
}

call_watcher& watcher_behind(watcher_place place) noexcept {
  call_watcher* const next = first_from(static_cast<std::size_t>(place) + 1);
  return next != nullptr ? *next : direct;
}

void run_watcher::set(call_watcher& watcher) noexcept {
  set_call_watcher(watcher_place::run, &watcher);
}

call_watcher& run_watcher::next() noexcept { return watcher_behind(watcher_place::run); }

}  // namespace millpond::detail
