#include "core/address.hpp"
#include "core/immortal.hpp"
#include "diagnostics/object_file.hpp"
#include "diagnostics/stored_stack.hpp"

#include <millpond/diagnostics/call_stack.hpp>

#include <absl/strings/str_format.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace millpond {
namespace detail {
namespace {

/// A longer name loses what is within its outermost brackets.
constexpr std::size_t longest_whole_name = 100;

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [text](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [text](std::string_view start) { return text.starts_with(start); });
}

std::string demangled(std::string const& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  std::unique_ptr<char, void (*)(void*)> const name{
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : symbol;
}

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

link_map const* module_at(void const* code) {
  Dl_info unused;
  void* found = nullptr;
  dladdr1(code, &unused, &found, RTLD_DL_LINKMAP);
  return static_cast<link_map const*>(found);
}

/// Whether a call in the user's program is to a function of our public headers.
bool is_in_our_headers(source_call const& call) {
  if (!call.file.empty()) return contains_any(call.file, {"include/millpond/"});
  return starts_with_any(call.symbol,
                         {"_ZN8millpond", "_ZNK8millpond", "_ZZN8millpond", "_ZZNK8millpond"}) &&
         !contains_any(call.symbol, {"8millpond4test", "8millpond12_GLOBAL__N_"});
}

bool is_in_library_header(stack_frame const& frame) {
  return contains_any(frame.file, {"/include/c++/", "/thrust/", "/cub/", "/cuda/std/",
                                   "/include/rmm/", "/include/gtest/"});
}

/// Whether a frame belongs to what runs a program, a thread or a test.
bool is_runner(stack_frame const& frame) {
  return starts_with_any(
      frame.function,
      {"void testing::internal::Handle", "testing::Test", "testing::internal::TestEventRepeater",
       "std::thread::_State_impl<", "start_thread", "__libc_start_"});
}

struct resolved_frame {
  stack_frame frame;
  bool ours;
};

class symbolizer {
 public:
  std::vector<resolved_frame> resolve(void* return_address) {
    {
      std::scoped_lock const lock{mutex_};
      if (auto const known = seen_.find(return_address); known != seen_.end()) return known->second;
    }
    // A return address may be on the line after its call.
    address const code = address_of(return_address) - 1;
    // These take the loader's lock, whose holder may be waiting for ours.
    link_map const* const holder = module_at(pointer_to(code));
    bool const in_our_library = holder == module_at(&longest_whole_name);
    if (holder == nullptr) return {{.frame = {.offset = code}, .ours = false}};

    bool const in_program = *holder->l_name == '\0';
    std::string const path = in_program ? "/proc/self/exe" : holder->l_name;
    stack_frame const place{.module = in_program ? program_invocation_name : path,
                            .offset = code - holder->l_addr};
    if (in_our_library) return {{.frame = place, .ours = true}};

    std::scoped_lock const lock{mutex_};
    std::vector<resolved_frame> frames;
    for (source_call const& call :
         files_.try_emplace(path, path).first->second.calls_at(place.offset)) {
      frames.push_back({{demangled(call.symbol), call.file, call.line, place.module, place.offset},
                        is_in_our_headers(call)});
    }
    return seen_[return_address] = frames;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, object_file> files_;
  std::unordered_map<void*, std::vector<resolved_frame>> seen_;
};

/// Those that are not our own, up to what runs the program.
std::vector<stack_frame> frames_of(stored_stack const& stack) {
  std::vector<stack_frame> frames;
  for (void* const return_address : stack.return_addresses) {
    for (auto& [frame, ours] : immortal<symbolizer>().resolve(return_address)) {
      if (is_runner(frame)) return frames;
      if (ours) continue;
      frames.push_back(std::move(frame));
      if (frames.back().function == "main") return frames;
    }
  }
  return frames;
}

}  // namespace
}  // namespace detail

std::vector<stack_frame> call_stack::frames() const {
  if (empty()) return {};
  if (!stored_->given_frames.empty()) return stored_->given_frames;
  std::vector<stack_frame> frames = detail::frames_of(*stored_);
  auto const first = std::ranges::find_if_not(frames, detail::is_in_library_header);
  if (first != frames.end()) frames.erase(frames.begin(), first);
  return frames;
}

std::string call_stack::describe() const {
  std::string text;
  int depth = 0;
  for (stack_frame const& frame : frames()) {
    std::string const place =
        frame.file.empty()
            ? absl::StrFormat("(%s+%#x)", std::filesystem::path{frame.module}.filename().string(),
                              frame.offset)
            : absl::StrFormat("at %s:%d", frame.file, frame.line);
    absl::StrAppendFormat(&text, "    #%d %s %s\n", depth++,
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
