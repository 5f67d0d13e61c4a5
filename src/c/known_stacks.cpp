#include "c/known_stacks.hpp"

#include "core/forks.hpp"
#include "core/immortal.hpp"
#include "core/stack_changes.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

namespace millpond::detail {

struct known_stack {
  layer_share stack;
  std::vector<layer*> layers;
  bool may_linger = false;

  // Under the registry's mutex.
  std::size_t uses = 0;
  std::ptrdiff_t blocks = 0;  // of the uses that have ended
  std::uint64_t last_owned_in = 0;
  bool excludes_another = false;
};

namespace {

void add_layers(layer& stack, std::vector<layer*>& layers) {
  if (std::ranges::find(layers, &stack) != layers.end()) return;
  layers.push_back(&stack);
  for (layer* const upstream : stack.upstreams()) add_layers(*upstream, layers);
}

/// A log may go to a user's `std::ostream`.
bool may_borrow(layer const* part) { return dynamic_cast<logging_layer const*>(part) != nullptr; }

class registry {
 public:
  stack_use use(layer& stack, std::uint64_t generation) {
    if (std::scoped_lock const lock{mutex_}; known_stack* const known = find(stack)) {
      return begin_allocating(*known, generation);
    }
    if (!stack.knows_sizes()) return {};
    std::list<known_stack> made;
    known_stack& added = made.emplace_back(known_stack{.stack = layer_share{stack}});
    add_layers(stack, added.layers);
    added.may_linger = std::ranges::none_of(added.layers, may_borrow);

    std::scoped_lock const lock{mutex_};
    if (known_stack* const known = find(stack)) return begin_allocating(*known, generation);
    for (known_stack& other : stacks_) {
      if (std::ranges::find_first_of(other.layers, added.layers) == other.layers.end()) continue;
      other.excludes_another = true;
      return {};
    }
    stacks_.splice(stacks_.begin(), made);
    return begin_allocating(added, generation);
  }

  stack_use use_owner(void* block) noexcept {
    std::scoped_lock const lock{mutex_};
    auto const owner = std::ranges::find_if(
        stacks_, [&](known_stack const& each) { return each.stack->size_of(block) != 0; });
    if (owner == stacks_.end()) return {};
    stacks_.splice(stacks_.begin(), stacks_, owner);
    return begin(*owner);
  }

  void end(stack_use const& use) noexcept {
    std::list<known_stack> unused;  // destroyed after the unlock, as it may wait and report
    std::scoped_lock const lock{mutex_};
    known_stack& known = *use.known;
    known.blocks += use.blocks;
    if (--known.uses != 0 || known.blocks != 0) return;
    if (known.excludes_another) ++stack_generation;  // so that the other is tried again
    unused.splice(unused.end(), stacks_,
                  std::ranges::find(stacks_, &known, [](known_stack& each) { return &each; }));
  }

  std::vector<layer_share> of(int device) {
    std::vector<layer_share> found;
    std::scoped_lock const lock{mutex_};
    for (known_stack const& each : stacks_) {
      if (each.stack->device() == device) found.push_back(each.stack);
    }
    return found;
  }

 private:
  known_stack* find(layer const& stack) noexcept {
    auto const found = std::ranges::find(stacks_, &stack,
                                         [](known_stack const& each) { return each.stack.get(); });
    return found != stacks_.end() ? &*found : nullptr;
  }

  static stack_use begin_allocating(known_stack& known, std::uint64_t generation) noexcept {
    known.last_owned_in = generation;
    return begin(known);
  }
  static stack_use begin(known_stack& known) noexcept {
    ++known.uses;
    return {.stack = known.stack.get(),
            .known = &known,
            .lasts_for = known.may_linger ? known.last_owned_in : 0};
  }

  std::mutex mutex_;
  std::list<known_stack> stacks_;  // the likeliest first
};

/// Now, so that no free needs host memory for it.
[[gnu::constructor]] void make_registry() { static_cast<void>(immortal<registry>()); }

}  // namespace

stack_use use_stack(layer& stack, std::uint64_t generation) {
  return immortal<registry>().use(stack, generation);
}

stack_use use_stack_that_has(void* block) noexcept { return immortal<registry>().use_owner(block); }

void end_use(stack_use& use) noexcept {
  stack_use const ended = std::exchange(use, {});
  if (ended.known != nullptr && !is_forked_child) immortal<registry>().end(ended);
}

std::vector<layer_share> known_stacks_of(int device) { return immortal<registry>().of(device); }

}  // namespace millpond::detail
