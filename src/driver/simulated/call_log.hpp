#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millpond::detail::simulated {

enum class call_kind : std::uint8_t {
  ordinary,
  acquires,  ///< It can say "full".
  releases,
};

struct failure {
  std::size_t nth = 1;         ///< Among the calls from now on that match.
  std::string call;            ///< Any call if empty.
  bool as_full = false;        ///< Only calls that can say "full" match, and they say so.
  bool skip_releases = false;  ///< Calls that destroy, free, release or unmap do not match.
  bool persists = false;       ///< Every later match fails too.
};

/// Counts the driver's calls, and fails the one that a test has planned to.
class call_log {
 public:
  /// False if the call is to say "full". `name` is a literal.
  [[nodiscard]] bool admit(std::string_view name, call_kind kind);

  void plan(failure planned);
  std::optional<std::string> end_plan();
  [[nodiscard]] std::optional<std::string> const& failed() const noexcept { return failed_; }
  [[nodiscard]] std::size_t count(std::string_view name) const;

 private:
  absl::flat_hash_map<std::string_view, std::size_t> counts_;
  std::size_t total_ = 0;
  std::optional<failure> plan_;
  std::optional<std::string> failed_;
};

}  // namespace millpond::detail::simulated
