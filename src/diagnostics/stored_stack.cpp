#include "diagnostics/stored_stack.hpp"

#include "core/hash.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace millpond::detail {
namespace {

/// A hash set that only grows, so it needs no lock, and finding a value writes nothing. Its pages
/// are touched only as they are used.
template <class Value>
class intern_table {
 public:
  /// The value that `matches`, or else that of `make`. Null if `make` gives none.
  template <class Matches, class Make>
  Value const* intern(std::uint64_t hash, Matches matches, Make make) {
    auto& bucket = buckets_[hash % buckets_.size()];
    node const* first = bucket.load(std::memory_order_acquire);
    for (;;) {
      for (node const* known = first; known != nullptr; known = known->next) {
        if (known->hash == hash && matches(known->value)) return &known->value;
      }
      std::optional<Value> value = make();
      if (!value) return nullptr;
      auto added = std::make_unique<node>(node{first, hash, *std::move(value)});
      if (bucket.compare_exchange_strong(first, added.get(), std::memory_order_acq_rel)) {
        return &added.release()->value;
      }
    }
  }

 private:
  struct node {
    node const* next;
    std::uint64_t hash;
    Value value;
  };

  std::array<std::atomic<node const*>, std::size_t{1} << 17U> buckets_{};
};

constinit intern_table<stack_frame> known_frames;
constinit intern_table<stored_stack> known_stacks;
constinit std::atomic<std::size_t> captured_bytes{0};

/// Counts a new value against the limit, and is false if there is no room for it.
bool admit(bool is_captured, std::size_t bytes) noexcept {
  constexpr std::size_t overhead = 192;  // of a node and its heap blocks
  return !is_captured || captured_bytes.fetch_add(bytes + overhead) < max_captured_bytes;
}

stored_stack const* stack_past_the_limit() {
  return store_stack({{.function = "(too many distinct call stacks)"}}, nullptr, false);
}

template <class Item>
stored_stack const* intern_stack(std::vector<Item> stored_stack::* field,
                                 std::span<Item const> items, stored_stack const* outer,
                                 bool is_captured) {
  std::string_view const bytes{reinterpret_cast<char const*>(items.data()), items.size_bytes()};
  stored_stack const* const stored = known_stacks.intern(
      hash_of(bytes, outer),
      [&](stored_stack const& known) {
        return known.outer == outer && std::ranges::equal(known.*field, items);
      },
      [&]() -> std::optional<stored_stack> {
        if (!admit(is_captured, bytes.size())) return std::nullopt;
        stored_stack added{.outer = outer};
        (added.*field).assign(items.begin(), items.end());
        return added;
      });
  return stored != nullptr ? stored : stack_past_the_limit();
}

}  // namespace

stored_stack const* store_stack(std::span<void* const> return_addresses,
                                stored_stack const* outer) {
  if (return_addresses.empty()) return outer;
  return intern_stack(&stored_stack::return_addresses, return_addresses, outer, true);
}

stored_stack const* store_stack(std::vector<stack_frame> const& frames, stored_stack const* outer,
                                bool is_captured) {
  if (frames.empty()) return outer;
  std::vector<stack_frame const*> stored;
  stored.reserve(frames.size());
  for (stack_frame const& frame : frames) {
    stored.push_back(known_frames.intern(
        hash_of(frame), [&](stack_frame const& known) { return known == frame; },
        [&] {
          return admit(is_captured, frame.function.size() + frame.file.size())
                     ? std::optional{frame}
                     : std::nullopt;
        }));
    if (stored.back() == nullptr) return stack_past_the_limit();
  }
  return intern_stack<stack_frame const*>(&stored_stack::given_frames, stored, outer, is_captured);
}

}  // namespace millpond::detail
