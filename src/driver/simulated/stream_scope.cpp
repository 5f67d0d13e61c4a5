#include "driver/simulated/stream_scope.hpp"

#include "driver/simulated/machine.hpp"

#include <absl/strings/str_format.h>

#include <algorithm>

namespace millpond::detail::simulated {
namespace {

thread_local constinit stream_scope* innermost_scope = nullptr;

}  // namespace

stream_scope::stream_scope(std::vector<cudaStream_t> allowed) noexcept
    : allowed_{std::move(allowed)}, outer_{std::exchange(innermost_scope, this)} {
  if (!was_ever_opened) was_ever_opened = true;
}

stream_scope::~stream_scope() {
  innermost_scope = outer_;
  for (auto const& [call, stream] : forbidden_uses_) {
    session()->faults.add(
        absl::StrFormat("%s touched stream %p in a call that was not made on it", call, stream));
  }
}

void stream_scope::check_use(std::string_view call, cudaStream_t stream) {
  if (innermost_scope != nullptr && std::ranges::count(innermost_scope->allowed_, stream) == 0) {
    innermost_scope->forbidden_uses_.emplace_back(call, stream);
  }
}

void stream_scope::note_end(cudaStream_t stream) {
  if (innermost_scope == nullptr) return;
  std::erase_if(innermost_scope->forbidden_uses_,
                [&](auto const& use) { return use.second == stream; });
}

}  // namespace millpond::detail::simulated
