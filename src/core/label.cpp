#include "core/immortal.hpp"

#include <millpond/core/label.hpp>

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

namespace millpond {
namespace {

using detail::label_entry;

class label_table {
 public:
  label_entry const& intern(std::string text) {
    std::scoped_lock const lock{mutex_};
    if (auto const known = by_text_.find(text); known != by_text_.end()) return *known->second;
    stored& added = entries_.emplace_back(stored{.text = std::move(text)});
    added.entry = {.text = added.text, .id = static_cast<std::uint32_t>(entries_.size())};
    by_text_.emplace(added.entry.text, &added.entry);
    return added.entry;
  }

 private:
  struct stored {
    std::string text;
    label_entry entry;
  };

  std::mutex mutex_;
  std::deque<stored> entries_;
  std::unordered_map<std::string_view, label_entry const*> by_text_;
};

/// A scope that this thread has entered before, so that entering it again takes no lock.
struct entered_scope {
  label outer;
  std::string_view name;
  label_entry const* whole = nullptr;
};

thread_local constinit label thread_label;
thread_local constinit std::array<entered_scope, 32> entered_scopes;

label_entry const& join(label outer, std::string_view name) {
  std::string_view const separator = outer.empty() ? "" : "/";
  if (std::size_t const length = outer.text().size() + separator.size() + name.size();
      length > max_label_length) {
    throw std::invalid_argument{absl::StrCat("a label may have ", max_label_length,
                                             " bytes with those of the scopes around it, not ",
                                             length)};
  }
  entered_scope& seen = entered_scopes[absl::HashOf(outer.id(), name) % entered_scopes.size()];
  if (seen.outer != outer || seen.name != name) {
    label_entry const& whole = detail::immortal<label_table>().intern(
        std::string{outer.text()}.append(separator).append(name));
    seen = {outer, whole.text.substr(whole.text.size() - name.size()), &whole};
  }
  return *seen.whole;
}

}  // namespace

label current_label() noexcept { return thread_label; }

scoped_label::scoped_label(std::string_view name) : outer_{thread_label} {
  if (!name.empty()) thread_label.entry_ = &join(outer_, name);
}

scoped_label::scoped_label(label whole) noexcept : outer_{std::exchange(thread_label, whole)} {}

scoped_label::~scoped_label() { thread_label = outer_; }

}  // namespace millpond
