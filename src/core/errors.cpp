#include <millpond/core/errors.hpp>
#include <millpond/core/units.hpp>

#include <absl/strings/str_cat.h>

#include <utility>

namespace millpond {
namespace {

std::string message_for(shortage const& facts) {
  if (facts.requested == 0 && !facts.cause.empty()) {
    std::string const where = facts.stack.empty() ? "" : absl::StrCat(" in \"", facts.stack, "\"");
    return absl::StrCat("out of memory", where, ": ", facts.cause);
  }
  std::string message =
      absl::StrCat("out of memory in \"", facts.stack, "\": requested ",
                   format_bytes(facts.requested), " (", facts.requested, " bytes)");
  if (facts.live) absl::StrAppend(&message, ", live ", format_bytes(*facts.live));
  if (facts.reserved) absl::StrAppend(&message, ", reserved ", format_bytes(*facts.reserved));
  absl::StrAppend(&message, ", cap ", facts.cap ? format_bytes(*facts.cap) : "none");
  if (facts.device_free) {
    absl::StrAppend(&message, ", free on the device ", format_bytes(*facts.device_free));
  }
  if (!facts.cause.empty()) absl::StrAppend(&message, "; ", facts.cause);
  return message;
}

}  // namespace

out_of_memory::out_of_memory(shortage facts)
    : facts_{std::move(facts)}, message_{message_for(facts_)} {}

void out_of_memory::set_stack(std::string stack) {
  facts_.stack = std::move(stack);
  message_ = message_for(facts_);
}

}  // namespace millpond
