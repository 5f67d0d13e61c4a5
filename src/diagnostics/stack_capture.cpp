#include "core/immortal.hpp"
#include "diagnostics/stored_stack.hpp"

#include <millpond/diagnostics/call_stack.hpp>

#include <absl/hash/hash.h>

#include <map>
#include <mutex>
#include <string>
#include <utility>
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace millpond {
namespace {

using detail::stored_stack;

/// A hash table that only grows, so finding a stack takes no lock and writes nothing. Its pages are
/// touched only as they are used.
constinit std::array<std::atomic<stored_stack const*>, std::size_t{1} << 17U> buckets{};

stored_stack const* intern(std::span<void* const> addresses) {
  std::uint64_t const hash = absl::HashOf(
      std::string_view{reinterpret_cast<char const*>(addresses.data()), addresses.size_bytes()});
  auto& bucket = buckets[hash % buckets.size()];
  stored_stack const* first = bucket.load(std::memory_order_acquire);
  for (;;) {
    for (auto const* known = first; known != nullptr; known = known->next_in_bucket) {
      if (known->hash == hash && std::ranges::equal(known->return_addresses, addresses)) {
        return known;
      }
    }
    auto added = std::make_unique<stored_stack>(
        stored_stack{first, hash, {addresses.begin(), addresses.end()}});
    if (bucket.compare_exchange_strong(first, added.get(), std::memory_order_acq_rel)) {
      return added.release();
    }
  }
}

struct given_stacks {
  std::mutex mutex;
  std::map<std::string, detail::stored_stack> by_text;
};

}  // namespace

call_stack call_stack::capture() noexcept {
  // unw_backtrace keeps each frame's layout for its thread, where backtrace() parses it every time.
  std::array<void*, max_call_stack_depth> addresses;
  int const depth = unw_backtrace(addresses.data(), addresses.size());
  call_stack captured;
  try {
    if (depth > 0) captured.stored_ = intern({addresses.data(), static_cast<std::size_t>(depth)});
  } catch (std::bad_alloc const&) {
    // The host is out of memory: go without a stack.
  }
  return captured;
}

call_stack call_stack::of(std::vector<stack_frame> frames) {
  if (frames.empty()) return {};
  detail::stored_stack given{.given_frames = std::move(frames)};
  call_stack stack;
  stack.stored_ = &given;
  std::string text = stack.describe();

  auto& table = detail::immortal<given_stacks>();
  std::scoped_lock const lock{table.mutex};
  stack.stored_ = &table.by_text.try_emplace(std::move(text), std::move(given)).first->second;
  return stack;
}

}  // namespace millpond
