#include "core/hash.hpp"
#include "core/immortal.hpp"

#include <millpond/core/label.hpp>
#include <millpond/core/units.hpp>

#include <absl/strings/str_cat.h>

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

namespace millpond {
namespace {

using detail::label_entry;

/// What labels may take in all, with the entry and the heap blocks of each.
constexpr std::size_t max_label_bytes = 16_MiB;
constexpr std::size_t bytes_per_label = 144;
constexpr std::string_view name_past_the_limit = "(too many labels)";

class label_table {
 public:
  /// Null for a new text once the table is full, unless it `is_exempt`.
  label_entry const* intern(std::string text, bool is_exempt) {
    std::scoped_lock const lock{mutex_};
    if (auto const known = by_text_.find(text); known != by_text_.end()) return known->second;
    if (bytes_ >= max_label_bytes && !is_exempt) return nullptr;
    bytes_ += text.size() + bytes_per_label;
    stored& added = entries_.emplace_back(stored{.text = std::move(text)});
    added.entry = {.text = added.text, .id = static_cast<std::uint32_t>(entries_.size())};
    by_text_.emplace(added.entry.text, &added.entry);
    return &added.entry;
  }

 private:
  struct stored {
    std::string text;
    label_entry entry;
  };

  std::mutex mutex_;
  std::size_t bytes_ = 0;
  std::deque<stored> entries_;
  std::unordered_map<std::string_view, label_entry const*> by_text_;
};

/// A scope that this thread has entered before, so that entering it again takes no lock.
struct entered_scope {
  label outer;
  std::string_view name;
  label_entry const* whole = nullptr;
};

constinit std::atomic<label (*)() noexcept> label_lender{nullptr};
thread_local constinit label thread_label;
thread_local constinit std::array<entered_scope, 32> entered_scopes;

/// It keeps the scopes around it, if they are short. There is at most one for each earlier label.
std::string text_past_the_limit(std::string_view outer) {
  if (outer.ends_with(name_past_the_limit)) return std::string{outer};
  bool const keeps_outer = !outer.empty() && outer.size() < max_label_length / 16;
  return (keeps_outer ? std::string{outer} + "/" : "").append(name_past_the_limit);
}

label_entry const& join(label outer, std::string_view name) {
  std::string_view const separator = outer.empty() ? "" : "/";
  if (std::size_t const length = outer.text().size() + separator.size() + name.size();
      length > max_label_length) {
    throw std::invalid_argument{absl::StrCat("a label may have ", max_label_length,
                                             " bytes with those of the scopes around it, not ",
                                             length)};
  }
  entered_scope& seen = entered_scopes[detail::hash_of(outer.id(), name) % entered_scopes.size()];
  if (seen.outer != outer || seen.name != name) {
    auto& table = detail::immortal<label_table>();
    std::string const prefix = std::string{outer.text()}.append(separator);
    label_entry const* const whole = table.intern(std::string{prefix}.append(name), false);
    if (whole == nullptr) return *table.intern(text_past_the_limit(outer.text()), true);
    seen = {outer, whole->text.substr(prefix.size()), whole};
  }
  return *seen.whole;
}

}  // namespace

void detail::set_label_lender(label (*lender)() noexcept) noexcept { label_lender = lender; }

label current_label() noexcept {
  auto const lender = label_lender.load(std::memory_order_acquire);
  return thread_label.empty() && lender != nullptr ? lender() : thread_label;
}

scoped_label::scoped_label(std::string_view name) : outer_{thread_label} {
  if (!name.empty()) thread_label.entry_ = &join(outer_, name);
}

scoped_label::scoped_label(label whole) noexcept : outer_{std::exchange(thread_label, whole)} {}

scoped_label::~scoped_label() { thread_label = outer_; }

}  // namespace millpond
