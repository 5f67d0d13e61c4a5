#include "ordering/graph_hold.hpp"

#include <millpond/core/attempt.hpp>

#include <thread>
#include <utility>

namespace millpond::detail {

bool graph_hold::retain() noexcept {
  std::scoped_lock const lock{mutex_};
  if (is_released()) return false;
  references_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

void graph_hold::release() noexcept {
  std::unique_lock lock{mutex_};
  if (references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  std::vector<std::function<void()>> actions = std::move(actions_);
  lock.unlock();
  if (actions.empty()) return;
  attempt({.report = "starting the thread that frees a graph's memory"}, [&] {
    std::thread{[actions = std::move(actions)] {
      for (auto const& action : actions) attempt({.report = "freeing a graph's memory"}, action);
    }}.detach();
  });
}

bool graph_hold::when_released(std::function<void()> action) {
  std::scoped_lock const lock{mutex_};
  if (is_released()) return false;
  actions_.push_back(std::move(action));
  return true;
}

}  // namespace millpond::detail
