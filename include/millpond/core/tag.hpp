#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <optional>
#include <string_view>

namespace millpond {

/// Names blocks that a pool keeps on pages of their own, so that they can sleep apart from the
/// rest. It is one pointer, and stays valid until the process ends.
class memory_tag {
 public:
  /// That of untagged blocks, whose name is empty.
  memory_tag() = default;
  /// Equals every tag with that name.
  explicit memory_tag(std::string_view name);

  /// Valid until the process ends.
  [[nodiscard]] std::string_view name() const noexcept {
    return empty() ? std::string_view{} : *name_;
  }
  /// True for untagged blocks.
  [[nodiscard]] bool empty() const noexcept { return name_ == nullptr; }

  /// By name, in constant time.
  friend bool operator==(memory_tag, memory_tag) = default;

 private:
  std::string_view const* name_ = nullptr;
};

/// The calling thread's. Empty outside every `scoped_tag`.
[[nodiscard]] memory_tag current_tag() noexcept;

/// Tags what the calling thread allocates in a scope. The innermost scope counts, and one with an
/// empty name leaves blocks untagged.
class scoped_tag {
 public:
  /// With the tag of that name.
  explicit scoped_tag(std::string_view name) : scoped_tag{memory_tag{name}} {}
  /// Also for a worker that runs another thread's task.
  explicit scoped_tag(memory_tag tag) noexcept;
  scoped_tag(scoped_tag const&) = delete;
  scoped_tag& operator=(scoped_tag const&) = delete;
  ~scoped_tag();

 private:
  std::optional<memory_tag> outer_;
};

namespace detail {

/// As `set_label_lender`, for a thread that is outside every `scoped_tag`.
void set_tag_lender(memory_tag (*lender)() noexcept) noexcept;

}  // namespace detail
}  // namespace millpond

#endif
