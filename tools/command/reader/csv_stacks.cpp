#include "command/reader/csv_stacks.hpp"

#include "command/reader/fields.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <string>
#include <vector>

namespace millpond::detail {
namespace {

/// Of one stack's names. Frames are repeated by number, so the length of a line does not bound it.
constexpr std::size_t max_stack_bytes = 16_MiB;

[[noreturn]] void refuse() {
  throw bad_field{"is not a list of frames such as 1=FUNCTION^FILE^LINE^MODULE^OFFSET|2"};
}

std::string unescaped(std::string const& part) {
  return absl::StrReplaceAll(part, {{"%25", "%"}, {"%7c", "|"}, {"%5e", "^"}});
}

}  // namespace

void csv_stacks::define(std::uint64_t number, std::string_view frames) {
  std::vector<stack_frame> listed;
  std::size_t bytes = 0;
  for (auto const text : absl::StrSplit(std::string{frames}, '|')) {
    stack_frame const& frame = listed.emplace_back(read_frame({text.data(), text.size()}));
    bytes += sizeof frame + frame.function.size() + frame.file.size() + frame.module.size();
    if (bytes > max_stack_bytes) throw bad_field{"is a call stack past the limit of 16 MiB"};
  }
  stacks_[number] = call_stack::of(listed);
}

call_stack csv_stacks::find(std::uint64_t number) const {
  auto const found = stacks_.find(number);
  return found != stacks_.end() ? found->second : call_stack::of({missing_});
}

stack_frame const& csv_stacks::read_frame(std::string_view text) {
  std::size_t const mark = text.find('=');
  std::uint64_t number = 0;
  if (!parse_digits(text.substr(0, mark), number)) refuse();
  if (mark == std::string_view::npos) {
    auto const found = frames_.find(number);
    return found != frames_.end() ? found->second : missing_;
  }
  std::vector<std::string> const parts = absl::StrSplit(std::string{text.substr(mark + 1)}, '^');
  int line = 0;
  std::uint64_t offset = 0;
  if (parts.size() != 5 || !absl::SimpleAtoi(parts[2], &line) ||
      !parse_digits(parts[4], offset, 16)) {
    refuse();
  }
  return frames_[number] = {unescaped(parts[0]), unescaped(parts[1]), line, unescaped(parts[3]),
                            offset};
}

}  // namespace millpond::detail
