#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace millpond {

/// In bytes, for a whole label: the names of all its scopes and the slashes between them.
inline constexpr std::size_t max_label_length = 4096;

namespace detail {

/// One for each distinct text, kept until the process ends.
struct label_entry {
  std::string_view text;
  std::uint32_t id;
};

}  // namespace detail

/// The phase of a program that an allocation belongs to: "train/forward". It is one pointer, stays
/// valid on any thread until the process ends, and equals every label with the same text.
class label {
 public:
  label() = default;

  /// Valid until the process ends.
  [[nodiscard]] std::string_view text() const noexcept {
    return empty() ? std::string_view{} : entry_->text;
  }
  /// Zero for the empty label; the others count from one, in order of first use.
  [[nodiscard]] std::uint32_t id() const noexcept { return empty() ? 0 : entry_->id; }
  /// True outside every `scoped_label`.
  [[nodiscard]] bool empty() const noexcept { return entry_ == nullptr; }

  /// By text, in constant time.
  friend bool operator==(label, label) = default;

 private:
  friend class scoped_label;

  detail::label_entry const* entry_ = nullptr;
};

/// The calling thread's. Empty outside every `scoped_label`.
[[nodiscard]] label current_label() noexcept;

namespace detail {

/// Sets where a thread with no label of its own gets one: a worker may borrow that of the thread
/// that waits for it. The function waits for nothing.
void set_label_lender(label (*lender)() noexcept) noexcept;

}  // namespace detail

/// Labels what the calling thread allocates in a scope, in logs and leak reports. Scopes nest:
/// "forward" inside "train" is "train/forward". An empty name adds nothing. Once the distinct
/// labels take 16 MiB, which is some 100,000 of them, each new name is replaced by "(too many
/// labels)".
class scoped_label {
 public:
  /// Throws `std::invalid_argument` if the label would pass `max_label_length`.
  explicit scoped_label(std::string_view name);
  /// Puts `whole` in place of the thread's label: for a worker that runs another thread's task.
  explicit scoped_label(label whole) noexcept;
  scoped_label(scoped_label const&) = delete;
  scoped_label& operator=(scoped_label const&) = delete;
  ~scoped_label();

 private:
  label outer_;
};

}  // namespace millpond

#endif
