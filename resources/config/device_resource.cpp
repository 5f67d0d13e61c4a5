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

#include <optional>
#include <stdexcept>
#include <vector>

namespace millpond {
namespace detail {
namespace {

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
  return any_resource{
      detail::immortal<detail::device_table>().exchange(device, replacement.share())};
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
    : device_{device}, previous_{set_per_device_resource(device, replacement)} {}

scoped_resource::~scoped_resource() {
  detail::attempt({.report = "restoring the resource of a device"},
                  [&] { set_per_device_resource(device_, previous_); });
}

}  // namespace millpond
