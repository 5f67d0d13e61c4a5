#pragma once

#include <cstddef>
#include <deque>
#include <vector>

namespace millpond::detail::simulated {

/// Objects whose addresses serve as handles. The last one given back is the next one taken, and
/// none is ever deleted, so a dead handle can be recognised.
template <class Object>
class handle_table {
 public:
  [[nodiscard]] Object& take() {
    if (dead_.empty()) return objects_.emplace_back();
    Object& reused = *dead_.back();
    dead_.pop_back();
    return reused;
  }
  void give_back(Object& dead) { dead_.push_back(&dead); }
  /// The dead ones too.
  [[nodiscard]] std::deque<Object>& all() noexcept { return objects_; }
  [[nodiscard]] std::size_t live_count() const noexcept { return objects_.size() - dead_.size(); }

 private:
  std::deque<Object> objects_;
  std::vector<Object*> dead_;
};

}  // namespace millpond::detail::simulated
