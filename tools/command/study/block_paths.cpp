#include "command/study/block_paths.hpp"

#include "command/reader/call_site.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace millpond::command {
namespace {

constexpr std::uint32_t by_size = 0;
constexpr int deepest_label = 32;

}  // namespace

block_paths::block_paths(loaded_log const& log) : script_{log.script} {
  for (std::size_t size = 1; size <= max_request; size *= 2)
    paths_.push_back({0, 0, {add_name("blocks up to " + format_bytes(size))}});
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> numbers{
      {{0, 0}, by_size}};
  for (detail::call_context const& context : script_.contexts) {
    auto const [known, is_new] = numbers.try_emplace({context.label, context.call_stack},
                                                     static_cast<std::uint32_t>(paths_.size()));
    by_context_.push_back(known->second);
    if (!is_new) continue;
    entry& path = paths_.emplace_back(entry{context.label, context.call_stack});
    if (context.call_stack != detail::call_stack_table::none) continue;
    std::vector<std::string> const parts =
        absl::StrSplit(script_.labels[context.label], absl::MaxSplits('/', deepest_label));
    for (std::string const& part : parts) path.named_frames.push_back(add_name(part));
    std::ranges::reverse(path.named_frames);
  }
}

std::uint32_t block_paths::add_name(std::string_view name) {
  return static_cast<std::uint32_t>(script_.call_stacks.frame_count()) +
         names_.add_frame({std::string{name}});
}

std::uint32_t block_paths::of(std::size_t step) const noexcept {
  std::uint32_t const path = by_context_[script_.origins[step].context];
  return path != by_size
             ? path
             : static_cast<std::uint32_t>(std::bit_width(script_.steps[step].bytes - 1));
}

std::span<std::uint32_t const> block_paths::frames(std::size_t path) const {
  entry const& found = paths_[path];
  return found.named_frames.empty() ? script_.call_stacks.stack(found.call_stack)
                                    : std::span{found.named_frames};
}

std::string const& block_paths::label(std::size_t path) const {
  return script_.labels[paths_[path].label];
}

std::size_t block_paths::frame_count() const noexcept {
  return script_.call_stacks.frame_count() + names_.frame_count();
}

bool block_paths::is_call(std::size_t frame) const noexcept {
  return frame < script_.call_stacks.frame_count();
}

stack_frame const& block_paths::frame(std::size_t number) const {
  return is_call(number) ? script_.call_stacks.frame(number)
                         : names_.frame(number - script_.call_stacks.frame_count());
}

std::string block_paths::name(std::size_t frame) const {
  stack_frame const& named = this->frame(frame);
  return is_call(frame) ? detail::describe(named) : named.function;
}

std::vector<block_paths::totals> block_paths::after(std::size_t done) const {
  std::vector<totals> found(count());
  for (std::size_t index = 0; index < done; ++index) {
    if (script_.steps[index].kind == step_kind::allocate)
      found[of(index)].allocated.add(script_.steps[index].bytes);
  }
  for (std::uint32_t const born : live_after(script_, done))
    found[of(born)].live.add(script_.steps[born].bytes);
  return found;
}

}  // namespace millpond::command
