#pragma once

#include <millpond/diagnostics/leak_report.hpp>

#include <cstddef>
#include <string>

namespace millpond::detail {

extern thread_local constinit bool in_leak_exemption;

/// What the calling thread knows of a block that it is allocating or freeing.
[[nodiscard]] inline tracked_allocation note_call(stream_ref stream, void* block, std::size_t bytes,
                                                  bool with_stack) noexcept {
  return {block,
          bytes,
          stream.get(),
          current_label(),
          with_stack ? call_stack::capture() : call_stack{},
          in_leak_exemption};
}

/// "the legacy stream", "stream 0x5581c0".
[[nodiscard]] std::string describe_stream(cudaStream_t stream);
/// In quotes, on one line.
[[nodiscard]] std::string describe_label(label phase);

/// A stack's lines, each after a line break.
[[nodiscard]] std::string describe_stack(call_stack stack);
/// A paragraph of a report, after a line break: "allocated on STREAM, in LABEL" and the stack.
[[nodiscard]] std::string describe_call(char const* action, tracked_allocation const& call);

}  // namespace millpond::detail
