#include "core/sleep_transaction.hpp"

#include "core/device_set.hpp"
#include "core/forks.hpp"
#include "core/immortal.hpp"
#include "core/tags.hpp"

#include <millpond/core/attempt.hpp>

#include <array>
#include <memory>
#include <mutex>
#include <ranges>

namespace millpond::detail {
namespace {

/// Recursive, since a user's adaptor passes the call on as a call of its own.
using device_mutexes = std::array<std::recursive_mutex, max_devices>;

}  // namespace

void sleep_transaction::run(std::span<layer_share const> stacks, tag_choice tag,
                            std::optional<sleep_options> options) {
  for (layer_share const& stack : stacks) refuse_if_parents(*stack);
  std::vector<std::unique_lock<std::recursive_mutex>> locks;
  for (layer_share const& stack : stacks) {
    if (stack->device() == any_device) continue;
    locks.emplace_back(immortal<device_mutexes>().at(static_cast<std::size_t>(stack->device())));
  }
  sleep_transaction change{tag ? std::optional{existing_tag(*tag)} : std::nullopt, options};
  is_sleep_in_use = true;
  for (layer_share const& stack : stacks) stack->prepare(change);
  change.is_committed_ = true;
}

sleep_transaction::~sleep_transaction() {
  for (auto const& finish : finishes_ | std::views::reverse) finish(is_committed_);
}

void sleep_stack(layer& stack, tag_choice tag, sleep_options options) {
  sleep_transaction::run(std::array{layer_share{stack}}, tag, options);
}

void wake_stack(layer& stack, tag_choice tag) {
  sleep_transaction::run(std::array{layer_share{stack}}, tag, std::nullopt);
}

void prepare_user(sleep_transaction& change, void* user,
                  void (*sleep)(void*, tag_choice, sleep_options),
                  void (*wake)(void*, tag_choice)) {
  tag_choice const tag = change.tag() ? tag_choice{change.tag()->name()} : std::nullopt;
  bool const is_wake = change.is_wake();
  auto const is_done = std::make_shared<bool>(false);
  change.at_end([=](bool is_committed) {
    if (is_committed || !*is_done) return;
    attempt({.report = "undoing the sleep or wake of a user's resource"},
            [&] { is_wake ? sleep(user, tag, {}) : wake(user, tag); });
  });
  is_wake ? wake(user, tag) : sleep(user, tag, change.options());
  *is_done = true;
}

}  // namespace millpond::detail
