#include "diagnostics/allocation_notes.hpp"

#include "core/format.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <utility>

namespace millpond {

thread_local constinit bool detail::in_leak_exemption = false;

scoped_leak_exemption::scoped_leak_exemption() noexcept
    : was_exempt_{std::exchange(detail::in_leak_exemption, true)} {}

scoped_leak_exemption::~scoped_leak_exemption() { detail::in_leak_exemption = was_exempt_; }

std::string detail::describe_stream(cudaStream_t stream) {
  if (stream == nullptr) return "no stream";
  if (stream == stream_ref::legacy().get()) return "the legacy stream";
  if (stream == stream_ref::per_thread().get()) return "a per-thread stream";
  return detail::formatted("stream %p", stream);
}

std::string detail::describe_label(label phase) {
  if (phase.empty()) return "no label";
  return absl::StrCat("\"", absl::Utf8SafeCEscape(std::string{phase.text()}), "\"");
}

std::string detail::describe_call(char const* action, tracked_allocation const& call) {
  std::string text = absl::StrCat("\n  ", action, " on ", describe_stream(call.stream));
  if (!call.label.empty()) absl::StrAppend(&text, ", in ", describe_label(call.label));
  return text + describe_stack(call.stack);
}

std::string detail::describe_stack(call_stack stack) {
  std::string text = absl::StrCat("\n", stack.describe());
  text.pop_back();
  return text;
}

}  // namespace millpond
