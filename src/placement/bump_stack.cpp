#include "placement/bump_stack.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

auto holding(address at) {
  return [at](bump_stack::chunk const& each) { return at - each.begin < each.bytes; };
}

}  // namespace

address bump_stack::push(std::size_t bytes, std::size_t alignment) {
  std::uint32_t index = blocks_.empty() ? 0 : blocks_.back().chunk_index;
  address top = blocks_.empty() ? 0 : blocks_.back().begin + blocks_.back().bytes;
  for (; index < chunks_.size(); ++index, top = 0) {
    chunk const& tried = chunks_[index];
    address const begin = align_up(std::max(top, tried.begin), alignment);
    if (begin + bytes > tried.begin + tried.bytes) continue;
    blocks_.push_back({begin, bytes, index, block_state::live});
    usage_.live += bytes;
    usage_.peak_live = std::max(usage_.peak_live, usage_.live);
    return begin;
  }
  return 0;
}

bump_stack::block* bump_stack::find(address begin) noexcept {
  if (!blocks_.empty() && blocks_.back().begin == begin) return &blocks_.back();
  auto const index =
      static_cast<std::uint32_t>(std::ranges::find_if(chunks_, holding(begin)) - chunks_.begin());
  auto const found = std::ranges::lower_bound(
      blocks_, std::pair{index, begin}, {},
      [](block const& each) { return std::pair{each.chunk_index, each.begin}; });
  return found != blocks_.end() && found->begin == begin ? &*found : nullptr;
}

bool bump_stack::contains(address at) const noexcept {
  return std::ranges::any_of(chunks_, holding(at));
}

void bump_stack::add(chunk added) {
  chunks_.push_back(added);
  usage_.reserved += added.bytes;
  usage_.peak_reserved = std::max(usage_.peak_reserved, usage_.reserved);
}

std::vector<bump_stack::chunk> bump_stack::take_chunks(bool all) {
  std::uint32_t const kept = all || blocks_.empty() ? 0 : blocks_.back().chunk_index + 1;
  std::vector<chunk> taken(chunks_.begin() + kept, chunks_.end());
  chunks_.resize(kept);
  for (chunk const& each : taken) usage_.reserved -= each.bytes;
  return taken;
}

memory_usage bump_stack::usage() const noexcept {
  memory_usage now = usage_;
  address top = blocks_.empty() ? 0 : blocks_.back().begin + blocks_.back().bytes;
  for (std::size_t index = blocks_.empty() ? 0 : blocks_.back().chunk_index; index < chunks_.size();
       ++index, top = 0) {
    chunk const& each = chunks_[index];
    now.largest_free_block =
        std::max(now.largest_free_block, each.begin + each.bytes - std::max(top, each.begin));
  }
  return now;
}

}  // namespace millpond::detail
