#pragma once

#include "allocators/streams.hpp"

#include <millpond/core/layer.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace millpond::bench {

struct call {
  std::size_t bytes;  ///< Zero frees the block in the slot.
  std::uint32_t slot;
  std::uint32_t stream = 0;
};

struct block {
  void* address = nullptr;
  std::size_t bytes = 0;  ///< Zero while the slot is empty.
};

/// An allocator as the benchmarks see it. Timed calls go through `make_calls`, whose loop is
/// compiled for each allocator and calls its own interface.
class tested_allocator {
 public:
  virtual ~tested_allocator() = default;

  virtual void make_calls(std::span<call const> calls, std::span<shared_stream const> streams,
                          std::span<block> slots) = 0;
  [[nodiscard]] virtual void* allocate(stream_ref stream, std::size_t bytes) = 0;
  virtual void deallocate(stream_ref stream, void* address, std::size_t bytes) = 0;

  // These two do nothing for an allocator that takes its memory at the start.
  virtual void trim() = 0;
  [[nodiscard]] virtual memory_usage usage() = 0;

  void free_all(stream_ref stream, std::span<block> slots) {
    for (block& held : slots) {
      if (held.bytes != 0) deallocate(stream, held.address, std::exchange(held.bytes, 0));
    }
  }
};

template <class Interface>
class called_directly final : public tested_allocator {
 public:
  template <class... Args>
  explicit called_directly(Args&&... args) : interface_{std::forward<Args>(args)...} {}

  void make_calls(std::span<call const> calls, std::span<shared_stream const> streams,
                  std::span<block> slots) override {
    constexpr std::size_t ahead = 8;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      // Among many blocks, the loop's own cache misses would count as the allocator's.
      __builtin_prefetch(&slots[calls[std::min(i + ahead, calls.size() - 1)].slot]);
      call const& next = calls[i];
      block& held = slots[next.slot];
      stream_ref const stream = streams[next.stream].ref;
      if (next.bytes != 0) {
        held = {interface_.allocate(stream, next.bytes), next.bytes};
      } else {
        interface_.deallocate(stream, held.address, std::exchange(held.bytes, 0));
      }
    }
  }
  void* allocate(stream_ref stream, std::size_t bytes) override {
    return interface_.allocate(stream, bytes);
  }
  void deallocate(stream_ref stream, void* address, std::size_t bytes) override {
    interface_.deallocate(stream, address, bytes);
  }

  void trim() override {
    if constexpr (requires { interface_.trim(); }) interface_.trim();
  }
  memory_usage usage() override {
    if constexpr (requires { interface_.usage(); }) {
      return interface_.usage();
    } else {
      return {};
    }
  }

 private:
  Interface interface_;
};

template <class Interface, class... Args>
[[nodiscard]] std::unique_ptr<tested_allocator> make_tested(Args&&... args) {
  return std::make_unique<called_directly<Interface>>(std::forward<Args>(args)...);
}

}  // namespace millpond::bench
