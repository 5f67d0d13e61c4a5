#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>
#include <millpond/ordering/stream.hpp>

#include <array>
#include <cstddef>
#include <memory_resource>
#include <type_traits>
#include <vector>

namespace millpond {

/// Temporaries on one stream, all freed when the scope ends, newest first. It works on any stack,
/// whose every layer sees the frees, and is fastest on a `scratch_resource`. It is for one thread.
class scratch_scope {
 public:
  /// Keeps the stack and a `millpond::stream` alive, as a container does.
  template <resource Stack>
  scratch_scope(Stack&& stack, stream_ref stream)
      : stack_{basic_resource_ref<access_of<Stack>>{stack}.brief_share()}, stream_{stream} {
    static_assert(detail::our_resource<Stack> || std::is_lvalue_reference_v<Stack>,
                  "a temporary of your own type would dangle: use millpond::share<T>(...)");
    blocks_.reserve(inline_blocks);
  }
  scratch_scope(scratch_scope const&) = delete;
  scratch_scope& operator=(scratch_scope const&) = delete;
  ~scratch_scope() {
    for (; !blocks_.empty(); blocks_.pop_back()) {
      auto const [begin, bytes, alignment] = blocks_.back();
      if (begin != nullptr) stack_.deallocate(stream_.ref(), begin, bytes, alignment);
    }
  }

  /// The memory may be used in order on the scope's stream. Only the scope frees it.
  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment = default_alignment) {
    // The entry comes first, so that no failure can leave a block without one.
    blocks_.push_back({nullptr, bytes, alignment});
    return blocks_.back().begin = stack_.allocate(stream_.ref(), bytes, alignment);
  }

 private:
  struct block {
    void* begin;
    std::size_t bytes;
    std::size_t alignment;
  };
  static constexpr std::size_t inline_blocks = 32;  // this many need no host allocation

  any_resource stack_;
  detail::stream_share stream_;
  std::array<block, inline_blocks> room_;
  std::pmr::monotonic_buffer_resource entries_{room_.data(), sizeof room_};
  std::pmr::vector<block> blocks_{&entries_};
};

}  // namespace millpond

#endif
