#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <memory_resource>

namespace millpond {

/// A stack whose memory the host can reach, as an `std::pmr::memory_resource`. It keeps the stack
/// alive. `std::pmr` has no streams: the device must be done with a block before it is freed.
class pmr_resource final : public std::pmr::memory_resource {
 public:
  /// It makes only synchronous calls on `stack`.
  explicit pmr_resource(host_resource_ref const& stack) : stack_{stack} {}

  /// What it draws on.
  [[nodiscard]] any_host_resource const& stack() const noexcept { return stack_; }

 private:
  // Zero bytes must give a pointer too.
  static std::size_t at_least_one(std::size_t bytes) noexcept { return bytes == 0 ? 1 : bytes; }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    return stack_.allocate_sync(at_least_one(bytes), alignment);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    stack_.deallocate_sync(block, at_least_one(bytes), alignment);
  }
  [[nodiscard]] bool do_is_equal(std::pmr::memory_resource const& other) const noexcept override {
    auto const* const ours = dynamic_cast<pmr_resource const*>(&other);
    return ours != nullptr && ours->stack_ == stack_;
  }

  any_host_resource stack_;
};

}  // namespace millpond

#endif
