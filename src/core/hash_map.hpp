#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace millpond::detail {

/// Abseil's flat map, made to survive `std::bad_alloc`, which would leave a bare one corrupt. The
/// memory for its next growth is set aside, untouched, before an insertion begins. Off the hot
/// paths, use the standard library's maps.
template <class Key, class Value>
class hash_map {
  static_assert(std::is_trivially_copyable_v<Key> && std::is_trivially_copyable_v<Value>,
                "nor does it survive a constructor that throws");

 public:
  hash_map() = default;
  hash_map(hash_map const&) = delete;
  hash_map& operator=(hash_map const&) = delete;
  ~hash_map() = default;

  /// After this, the next insertion cannot fail.
  void make_room() {
    if (!spare_.memory) [[unlikely]] {
      set_spare_aside();
    }
  }

  /// If this throws, nothing has changed.
  void insert_or_assign(Key const& key, Value const& value) {
    make_room();
    map_.insert_or_assign(key, value);
  }

  auto try_emplace(Key const& key, Value const& value = {}) {
    make_room();
    return map_.try_emplace(key, value);
  }

  [[nodiscard]] auto find(Key const& key) noexcept { return map_.find(key); }
  void erase(auto position) noexcept { map_.erase(position); }
  [[nodiscard]] auto begin() const noexcept { return map_.begin(); }
  [[nodiscard]] auto end() const noexcept { return map_.end(); }
  [[nodiscard]] bool empty() const noexcept { return map_.empty(); }

 private:
  using slot = std::pair<Key const, Value>;

  struct spare {
    struct release {
      void operator()(void* unused) const noexcept { ::operator delete(unused); }
    };
    std::unique_ptr<void, release> memory;
    std::size_t bytes = 0;
  };

  template <class T>
  struct allocator {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    using value_type = T;

    explicit allocator(spare* from) noexcept : source{from} {}
    template <class Other>
    allocator(allocator<Other> const& other) noexcept : source{other.source} {}

    [[nodiscard]] T* allocate(std::size_t count) const {
      bool const fits = source->memory && count * sizeof(T) <= source->bytes;
      return static_cast<T*>(fits ? source->memory.release() : ::operator new(count * sizeof(T)));
    }
    void deallocate(T* memory, std::size_t /*count*/) const noexcept { ::operator delete(memory); }
    friend bool operator==(allocator, allocator) = default;

    spare* source;
  };

  /// A table at most doubles, and has a byte for each slot beside a short header.
  [[gnu::noinline]] void set_spare_aside() {
    constexpr std::size_t slots_for_header = 8;
    spare_.bytes = ((2 * map_.capacity()) + slots_for_header) * (sizeof(slot) + 1);
    spare_.memory.reset(::operator new(spare_.bytes));
  }

  using plain = absl::flat_hash_map<Key, Value>;

  spare spare_;
  absl::flat_hash_map<Key, Value, typename plain::hasher, typename plain::key_equal,
                      allocator<slot>>
      map_{allocator<slot>{&spare_}};
};

}  // namespace millpond::detail
