#include "core/address.hpp"
#include "core/hash.hpp"
#include "core/immortal.hpp"
#include "diagnostics/loaded_segment.hpp"
#include "diagnostics/stored_stack.hpp"
#include "diagnostics/symbolizer.hpp"

#include <millpond/core/share_count.hpp>
#include <millpond/diagnostics/call_stack.hpp>
#include <millpond/diagnostics/interpreter.hpp>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <utility>

namespace millpond {
namespace detail {
namespace {

/// The stacks of recent fingerprints, in sets of four, with no lock.
class fingerprint_cache {
 public:
  [[nodiscard]] stored_stack const* find(std::uint64_t key) const noexcept {
    for (entry const& way : sets_[key % sets_.size()]) {
      stored_stack const* const stack = way.stack.load(std::memory_order_acquire);
      if ((way.check.load(std::memory_order_relaxed) ^ address_of(stack)) == key) return stack;
    }
    return nullptr;
  }

  void add(std::uint64_t key, stored_stack const* stack) noexcept {
    auto& ways = sets_[key % sets_.size()];
    entry& way = ways[additions_.fetch_add(1, std::memory_order_relaxed) % ways.size()];
    way.check.store(key ^ address_of(stack), std::memory_order_relaxed);
    way.stack.store(stack, std::memory_order_release);
  }

 private:
  struct entry {
    /// The key mixed with the stack, so that halves of two writes match no key.
    std::atomic<std::uint64_t> check;
    std::atomic<stored_stack const*> stack;
  };

  alignas(cache_line) std::array<std::array<entry, 4>, std::size_t{1} << 14U> sets_{};
  std::atomic<std::size_t> additions_{0};
};

struct known_interpreter : interpreter {
  loaded_segment own_code;
};

constinit std::atomic<known_interpreter const*> active_interpreter{nullptr};
constinit fingerprint_cache recent_stacks;
thread_local constinit call_stack given_stack;

stored_stack const* interpreted_stack(interpreter const& hooks, std::uint64_t fingerprint,
                                      stored_stack const* outer) {
  std::uint64_t const key = hash_of(fingerprint, outer);
  if (stored_stack const* const known = recent_stacks.find(key)) return known;
  stored_stack const* const stack = store_stack(hooks.frames(), outer, true);
  recent_stacks.add(key, stack);
  return stack;
}

}  // namespace

void set_interpreter(interpreter const& hooks) {
  count_module_as_ours(reinterpret_cast<void const*>(hooks.fingerprint));
  active_interpreter = &(immortal<known_interpreter>() = {hooks, segment_of(hooks.evaluator)});
}

}  // namespace detail

call_stack call_stack::capture(frames_of wanted) noexcept {
  call_stack captured = detail::given_stack;
  if (!captured.empty()) return captured;
  try {
    detail::loaded_segment replaced;
    if (auto const* const hooks = detail::active_interpreter.load(std::memory_order_acquire)) {
      captured = hooks->waiting_caller();
      if (std::uint64_t const fingerprint = hooks->fingerprint(); fingerprint != 0) {
        captured.stored_ = detail::interpreted_stack(*hooks, fingerprint, captured.stored_);
        if (!captured.empty()) replaced = hooks->own_code;
      }
    }
    if (wanted == frames_of::interpreter) return captured;

    // unw_backtrace caches each frame's layout, where backtrace() parses it every time.
    std::array<void*, max_call_stack_depth> addresses;
    int const depth = std::max(unw_backtrace(addresses.data(), addresses.size()), 0);
    auto* const end = std::find_if(addresses.data(), addresses.data() + depth,
                                   [&](void* code) { return replaced.holds(code); });
    captured.stored_ = detail::store_stack({addresses.data(), end}, captured.stored_);
  } catch (std::bad_alloc const&) {
    // The host is out of memory: go with the frames so far.
  }
  return captured;
}

scoped_call_stack::scoped_call_stack(call_stack stack) noexcept
    : outer_{std::exchange(detail::given_stack, stack)} {}

scoped_call_stack::~scoped_call_stack() { detail::given_stack = outer_; }

call_stack call_stack::of(std::vector<stack_frame> const& frames) {
  call_stack stack;
  stack.stored_ = detail::store_stack(frames, nullptr, false);
  return stack;
}

}  // namespace millpond
