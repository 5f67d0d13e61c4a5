#include "core/tags.hpp"

#include "core/immortal.hpp"

#include <absl/strings/str_cat.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace millpond {
namespace {

struct tag_table {
  std::mutex mutex;
  /// Each value views its key.
  std::map<std::string, std::string_view, std::less<>> names;
};

constinit std::atomic<memory_tag (*)() noexcept> tag_lender{nullptr};
thread_local constinit std::optional<memory_tag> thread_tag;

}  // namespace

constinit std::atomic<bool> detail::is_sleep_in_use{false};

memory_tag::memory_tag(std::string_view name) {
  if (name.empty()) return;
  auto& table = detail::immortal<tag_table>();
  std::scoped_lock const lock{table.mutex};
  auto found = table.names.find(name);
  if (found == table.names.end()) {
    found = table.names.emplace(name, std::string_view{}).first;
    found->second = found->first;
    detail::is_sleep_in_use = true;
  }
  name_ = &found->second;
}

memory_tag detail::existing_tag(std::string_view name) {
  auto& table = immortal<tag_table>();
  if (std::scoped_lock const lock{table.mutex}; !name.empty() && !table.names.contains(name)) {
    std::string message = absl::StrCat("there is no tag \"", std::string{name}, "\"");
    char const* lead = ": the tags are \"";
    for (auto const& each : table.names) {
      absl::StrAppend(&message, std::exchange(lead, ", \""), each.first, "\"");
    }
    throw std::invalid_argument{message};
  }
  return memory_tag{name};
}

void detail::set_tag_lender(memory_tag (*lender)() noexcept) noexcept { tag_lender = lender; }

memory_tag current_tag() noexcept {
  if (std::optional<memory_tag> const own = thread_tag) return *own;
  auto const lender = tag_lender.load(std::memory_order_acquire);
  return lender != nullptr ? lender() : memory_tag{};
}

scoped_tag::scoped_tag(memory_tag tag) noexcept : outer_{std::exchange(thread_tag, tag)} {}

scoped_tag::~scoped_tag() { thread_tag = outer_; }

}  // namespace millpond
