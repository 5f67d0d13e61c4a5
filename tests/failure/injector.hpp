#pragma once

#include "failure/host_memory.hpp"

#include <millpond/core/layer.hpp>

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>

namespace millpond::test {

enum class culprit : std::uint8_t {
  driver,       ///< A call gives an error.
  full_device,  ///< A call says that there is no room.
  upstream,     ///< The last layer of the stack throws.
  full_upstream,
  host,  ///< `operator new` throws.
};

enum class duration : std::uint8_t { once, rest_of_call, for_good };

struct failure_kind {
  char const* name;
  culprit at;
  duration lasts;

  [[nodiscard]] bool persists() const noexcept { return lasts != duration::once; }
};

/// One planned failure: of the `nth` call that the library makes to a culprit.
class injector {
 public:
  injector(failure_kind kind, std::size_t nth);
  injector(injector const&) = delete;
  injector& operator=(injector const&) = delete;
  ~injector() { end(); }

  /// Makes calls to the library, and returns false if they threw what a failure may.
  bool attempt(absl::FunctionRef<void()> calls);

  /// `bottom`, behind a layer that fails if upstream is the culprit.
  [[nodiscard]] detail::layer_share as_upstream(detail::layer_share bottom) const;

  /// What has failed, or nothing.
  [[nodiscard]] std::string failed_call() const;
  /// What the first `attempt` that failed threw.
  [[nodiscard]] std::string const& first_error() const noexcept { return first_error_; }

  /// Nothing fails from now on.
  void end();

 private:
  struct plan;
  class unreliable_layer;

  std::shared_ptr<plan> plan_;
  std::string first_error_;
};

}  // namespace millpond::test
