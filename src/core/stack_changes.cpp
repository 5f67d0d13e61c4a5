#include "core/stack_changes.hpp"

#include <millpond/core/share_count.hpp>

namespace millpond::detail {
namespace {

constinit std::atomic<void (*)() noexcept> change_listener{nullptr};

}  // namespace

alignas(cache_line) constinit std::atomic<std::uint64_t> stack_generation{1};

void announce_stack_change() noexcept {
  ++stack_generation;
  if (auto* const listener = change_listener.load()) listener();
}

void on_stack_change(void (*listener)() noexcept) noexcept { change_listener = listener; }

}  // namespace millpond::detail
