#include "command/reader/call_stack_table.hpp"

namespace millpond::detail {
namespace {

template <class Numbers, class Item>
std::uint32_t intern(Numbers& numbers, std::vector<Item const*>& items, Item const& item) {
  auto const [entry, is_new] = numbers.try_emplace(item, static_cast<std::uint32_t>(items.size()));
  if (is_new) items.push_back(&entry->first);
  return entry->second;
}

}  // namespace

std::uint32_t call_stack_table::add_frame(stack_frame const& frame) {
  return intern(frame_numbers_, frames_, frame);
}

std::uint32_t call_stack_table::add_stack(std::vector<std::uint32_t> const& frames) {
  return intern(stack_numbers_, stacks_, frames);
}

std::uint32_t call_stack_table::add_stack(call_stack stack) {
  if (stack.empty()) return none;
  auto const [known, is_new] = known_stacks_.try_emplace(stack);
  if (is_new) {
    frame_list frames;
    for (stack_frame const& frame : stack.frames()) frames.push_back(add_frame(frame));
    known->second = add_stack(frames);
  }
  return known->second;
}

std::vector<stack_frame> call_stack_table::frames_of(std::size_t number) const {
  std::vector<stack_frame> frames;
  for (std::uint32_t const each : stack(number)) frames.push_back(frame(each));
  return frames;
}

}  // namespace millpond::detail
