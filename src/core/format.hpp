#pragma once

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <new>
#include <string>
#include <vector>

namespace millpond::detail {

/// Abseil writes to its sink in a destructor, where an exception would end the process.
struct format_sink {
  std::string text;
  bool is_whole = true;

  // NOLINTNEXTLINE(readability-identifier-naming)
  friend void AbslFormatFlush(format_sink* sink, absl::string_view more) noexcept {
    try {
      sink->text.append(more.data(), more.size());
    } catch (std::bad_alloc const&) {
      sink->is_whole = false;
    }
  }
};

/// `absl::StrFormat`, but it throws `std::bad_alloc` when the host is out of memory.
template <class... Args>
[[nodiscard]] std::string formatted(absl::FormatSpec<Args...> const& spec, Args const&... args) {
  format_sink sink;
  absl::Format(&sink, spec, args...);
  if (!sink.is_whole) throw std::bad_alloc{};
  return std::move(sink.text);
}

/// A layer as a stack description spells it: "name", or "name(option, option)".
[[nodiscard]] inline std::string with_options(std::string const& name,
                                              std::vector<std::string> const& options) {
  return options.empty() ? name : name + "(" + absl::StrJoin(options, ", ") + ")";
}

}  // namespace millpond::detail
