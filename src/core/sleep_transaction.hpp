#pragma once

#include "core/non_copyable.hpp"

#include <millpond/core/layer.hpp>
#include <millpond/core/sleep.hpp>
#include <millpond/core/tag.hpp>

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace millpond::detail {

/// One call of `sleep` or `wake`, on every layer that it reaches or on none. Each layer does all
/// that can fail in `layer::prepare`, and finishes or undoes that when the outcome is known.
/// A device has one transaction at a time.
class sleep_transaction : non_copyable {
 public:
  /// With no `options` it wakes. The stacks are in the order of their devices.
  static void run(std::span<layer_share const> stacks, tag_choice tag,
                  std::optional<sleep_options> options);

  [[nodiscard]] bool is_wake() const noexcept { return !options_; }
  /// Of a sleep.
  [[nodiscard]] sleep_options options() const noexcept { return *options_; }
  /// Empty for all.
  [[nodiscard]] std::optional<memory_tag> tag() const noexcept { return tag_; }

  /// Has `finish(is_committed)` called at the end, before those added earlier. A layer adds it
  /// before it changes anything. It does not throw.
  void at_end(std::function<void(bool)> finish) { finishes_.push_back(std::move(finish)); }

 private:
  sleep_transaction(std::optional<memory_tag> tag, std::optional<sleep_options> options) noexcept
      : tag_{tag}, options_{options} {}
  ~sleep_transaction();

  std::optional<memory_tag> tag_;
  std::optional<sleep_options> options_;
  bool is_committed_ = false;
  std::vector<std::function<void(bool)>> finishes_;
};

}  // namespace millpond::detail
