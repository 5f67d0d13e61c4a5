#include "core/format.hpp"
#include "diagnostics/stored_stack.hpp"
#include "diagnostics/symbolizer.hpp"

#include <millpond/diagnostics/call_stack.hpp>

#include <algorithm>
#include <filesystem>

namespace millpond {
namespace detail {
namespace {

/// A longer name loses what is within its outermost brackets.
constexpr std::size_t longest_whole_name = 100;

std::string abridged(std::string const& function) {
  if (function.size() <= longest_whole_name) return function;
  std::string kept;
  int depth = 0;
  for (char const letter : function) {
    if (letter == '>' && depth > 0) --depth;
    if (depth == 0) kept += letter;
    if (letter == '<' && ++depth == 1) kept += "...";
  }
  return depth == 0 ? kept : function;  // unbalanced in operator<
}

bool is_in_library_header(stack_frame const& frame) {
  return contains_any(frame.file,
                      {"/include/c++/", "/thrust/", "/cub/", "/cuda/std/", "/include/rmm/",
                       "/include/gtest/", "/include/catch2/", "/doctest.h", "/cuda_runtime.h"});
}

/// How many of the innermost frames are those of the CUDA runtime, shared or linked in.
std::ptrdiff_t runtime_frame_count(std::vector<stack_frame> const& frames) {
  constexpr std::ptrdiff_t deepest = 8;
  for (std::ptrdiff_t depth = 0; depth < std::min(deepest, std::ssize(frames)); ++depth) {
    stack_frame const& frame = frames[depth];
    if (!frame.file.empty() || frame.module != frames.front().module) break;
    if (starts_with_any(frame.function, {"cudaMalloc", "cudaHostAlloc", "cudaHostRegister"}))
      return depth + 1;
  }
  return 0;
}

/// Whether a frame belongs to what runs a program, a thread or a test.
bool is_runner(stack_frame const& frame) {
  return starts_with_any(
      frame.function,
      {"void testing::internal::Handle", "testing::Test", "testing::internal::TestEventRepeater",
       "Catch::TestInvoker", "Catch::(anonymous namespace)::TestInvoker", "Catch::TestCase",
       "Catch::RunContext::", "doctest::Context::run", "std::thread::_State_impl<", "start_thread",
       "__libc_start_"});
}

/// Those that are not our own, up to what runs the program.
std::vector<stack_frame> native_frames(stored_stack const& stack) {
  std::vector<stack_frame> frames;
  for (void* const return_address : stack.return_addresses) {
    for (auto& [frame, ours] : resolve(return_address)) {
      if (is_runner(frame)) return frames;
      if (ours) continue;
      frames.push_back(std::move(frame));
      if (frames.back().function == "main") return frames;
    }
  }
  return frames;
}

bool is_interpreted(stack_frame const& frame) { return frame.module.empty() && frame.line > 0; }

}  // namespace
}  // namespace detail

std::vector<stack_frame> call_stack::frames() const {
  std::vector<stack_frame> frames;
  if (empty()) return frames;
  frames = detail::native_frames(*stored_);
  frames.erase(frames.begin(), frames.begin() + detail::runtime_frame_count(frames));
  auto const first = std::ranges::find_if_not(frames, detail::is_in_library_header);
  if (first != frames.end() || stored_->outer != nullptr) frames.erase(frames.begin(), first);
  for (auto const* part = stored_; part != nullptr; part = part->outer) {
    for (stack_frame const* const frame : part->given_frames) frames.push_back(*frame);
  }
  return frames;
}

std::string call_stack::describe() const {
  std::string text;
  int depth = 0;
  std::vector<stack_frame> shown = frames();
  if (std::ranges::any_of(shown, detail::is_interpreted)) {
    std::erase_if(shown, [](stack_frame const& frame) { return frame.file.empty(); });
  }
  for (stack_frame const& frame : shown) {
    std::string const place =
        frame.file.empty()
            ? detail::formatted("(%s+%#x)", std::filesystem::path{frame.module}.filename().string(),
                                frame.offset)
            : detail::formatted("at %s:%d", frame.file, frame.line);
    text +=
        detail::formatted("    #%d %s %s\n", depth++,
                          frame.function.empty() ? "?" : detail::abridged(frame.function), place);
  }
  return text;
}

stack_frame call_stack::origin() const {
  for (stack_frame& frame : frames()) {
    if (!frame.file.empty() && !detail::is_in_library_header(frame)) return std::move(frame);
  }
  return {};
}

}  // namespace millpond
