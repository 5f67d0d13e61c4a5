#include "core/immortal.hpp"
#include "diagnostics/stored_stack.hpp"

#include <millpond/diagnostics/call_stack.hpp>

#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace millpond {
namespace {

struct given_stacks {
  std::mutex mutex;
  std::map<std::string, detail::stored_stack> by_text;
};

}  // namespace

call_stack call_stack::of(std::vector<stack_frame> frames) {
  if (frames.empty()) return {};
  detail::stored_stack given{.given_frames = std::move(frames)};
  call_stack stack;
  stack.stored_ = &given;
  std::string text = stack.describe();

  auto& table = detail::immortal<given_stacks>();
  std::scoped_lock const lock{table.mutex};
  stack.stored_ = &table.by_text.try_emplace(std::move(text), std::move(given)).first->second;
  return stack;
}

}  // namespace millpond
