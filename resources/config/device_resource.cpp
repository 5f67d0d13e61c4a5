#include "config/environment.hpp"
#include "config/installed_stacks.hpp"
#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/immortal.hpp"
#include "core/stack_changes.hpp"
#include "core/thread_shards.hpp"
#include "driver/driver.hpp"
#include "driver/resets.hpp"
#include "ordering/reset_sensitive_layer.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/driver/device.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <vector>

namespace millpond {
namespace detail {
namespace {

/// Appends the layers of a stack that borrow a user's object.
void find_borrowed(layer& stack, std::vector<layer*>& found) {
  if (stack.is_borrowed()) found.push_back(&stack);
  if (!is_made(stack)) return;
  for (layer* const upstream : stack.upstreams()) find_borrowed(*upstream, found);
}

/// Stacks are built and dropped with no lock held: that may take long, and may report.
class device_table {
 public:
  [[nodiscard]] layer_share get(int device) {
    if (is_forked_child.load(std::memory_order_relaxed)) refuse_forked_child();
    for (;;) {
      layer_share found = readers_.with_own([&](reader& /*own*/) {
        auto const index = static_cast<std::size_t>(device);
        return index < entries_.size() && entries_[index].is_ready(device)
                   ? layer_share::brief(*entries_[index].stack)
                   : layer_share{};
      });
      if (found) [[likely]] {
        return found;
      }
      prepare(device);
    }
  }

  [[nodiscard]] layer_share exchange(int device, layer_share stack) {
    check_exists(device);
    if (stack->device() != any_device && stack->device() != device) {
      throw std::invalid_argument{detail::formatted(
          "\"%s\" belongs to device %d, so it cannot be the resource of device %d",
          stack->describe(), stack->device(), device)};
    }
    entry replacement{.stack = with_environment_adaptors(std::move(stack), device)};
    change([&] { std::swap(entry_of(device), replacement); });
    announce_stack_change();
    return std::move(replacement.stack);
  }

  [[nodiscard]] std::vector<layer_share> in_force() {
    std::vector<layer_share> stacks;
    change([&] {
      for (entry const& installed : entries_) {
        if (is_made(*installed.stack)) stacks.push_back(installed.stack);
      }
    });
    return stacks;
  }

  /// Brackets the life of a `scoped_resource`, whose stack may borrow objects.
  void open_scope(layer& stack) {
    change([&] { scoped_stacks_.push_back(&stack); });
  }
  void close_scope(layer& stack) {
    change([&] { scoped_stacks_.erase(std::ranges::find(scoped_stacks_, &stack)); });
  }

  /// Throws if the stack borrows an object that no open scope has lent.
  void check_owned(layer& stack) {
    std::vector<layer*> borrowed;
    find_borrowed(stack, borrowed);
    if (borrowed.empty()) return;
    change([&] {
      std::vector<layer*> lent;
      for (layer* const scoped : scoped_stacks_) find_borrowed(*scoped, lent);
      std::erase_if(borrowed, [&](layer const* each) {
        return std::ranges::find(lent, each->identity(), &layer::identity) != lent.end();
      });
    });
    if (borrowed.empty()) return;
    throw std::invalid_argument{
        formatted("a device owns its resource, but \"%s\" only borrows \"%s\": make that with "
                  "millpond::share<T>(...), or install the stack with a millpond::scoped_resource",
                  stack.describe(), borrowed.front()->name())};
  }

 private:
  struct reader {};
  struct entry {
    layer_share stack;
    std::optional<context_generation> checked_in;
    bool is_default = false;

    [[nodiscard]] bool is_ready(int device) const {
      return checked_in == quick_generation_of(device);
    }
  };

  static void check_exists(int device) { (void)active_driver().properties(device); }

  template <class Change>
  void change(Change apply) {
    readers_.with_all([&](reader& /*own*/, auto /*all*/) { apply(); });
  }

  entry& entry_of(int device) {
    while (std::ssize(entries_) <= device) {
      entries_.push_back({.stack = deferred_default_stack(static_cast<int>(entries_.size()))});
    }
    return entries_[static_cast<std::size_t>(device)];
  }

  /// Makes the default stack, at first and after a reset that took its memory. Does nothing if
  /// another thread changes the entry meanwhile.
  void prepare(int device) {
    check_exists(device);
    entry seen;
    change([&] { seen = entry_of(device); });
    entry prepared{.checked_in = active_driver().generation_of(device)};
    prepared.stack = made_stack(seen.stack);
    prepared.is_default = seen.is_default || prepared.stack.get() != seen.stack.get();
    if (prepared.is_default && reset_sensitive_layer::find_lost(*prepared.stack) != nullptr) {
      prepared.stack = made_stack(deferred_default_stack(device));
    }
    change([&] {
      entry& installed = entry_of(device);
      if (installed.stack.get() == seen.stack.get()) std::swap(installed, prepared);
    });
  }

  thread_shards<reader> readers_;
  std::vector<entry> entries_;
  std::vector<layer*> scoped_stacks_;
};

}  // namespace

std::vector<layer_share> installed_stacks() { return immortal<device_table>().in_force(); }

layer_share current_device_share() {
  return immortal<device_table>().get(active_driver().current_device());
}

}  // namespace detail

any_resource per_device_resource(int device) {
  return any_resource{detail::immortal<detail::device_table>().get(device)};
}

any_resource current_device_resource() { return any_resource{detail::current_device_share()}; }

any_resource set_per_device_resource(int device, resource_ref replacement) {
  auto& table = detail::immortal<detail::device_table>();
  detail::layer_share stack = replacement.share();
  table.check_owned(*stack);
  return any_resource{table.exchange(device, std::move(stack))};
}

any_resource set_current_device_resource(resource_ref replacement) {
  return set_per_device_resource(current_device(), replacement);
}

any_resource reset_per_device_resource(int device) {
  return set_per_device_resource(device, any_resource{detail::deferred_default_stack(device)});
}

any_resource reset_current_device_resource() { return reset_per_device_resource(current_device()); }

scoped_resource::scoped_resource(resource_ref replacement)
    : scoped_resource{current_device(), replacement} {}

scoped_resource::scoped_resource(int device, resource_ref replacement)
    : device_{device}, installed_{replacement}, previous_{installed_} {
  auto& table = detail::immortal<detail::device_table>();
  table.open_scope(*installed_.share());
  absl::Cleanup undo = [&] { table.close_scope(*installed_.share()); };
  previous_ = any_resource{table.exchange(device, installed_.share())};
  std::move(undo).Cancel();
}

scoped_resource::~scoped_resource() {
  detail::attempt({.report = "restoring the resource of a device"}, [&] {
    auto& table = detail::immortal<detail::device_table>();
    table.close_scope(*installed_.share());
    static_cast<void>(table.exchange(device_, previous_.share()));
  });
}

}  // namespace millpond
