#pragma once

#include "block.hpp"
#include "gap_set.hpp"

#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace millpond::torch_shim {

/// Blocks that a private pool has taken over from their resource, and divides again itself.
///
/// torch.compile's graphs write their outputs at each replay while PyTorch counts them as freed,
/// and it later declares some live again, at the same addresses. No resource can do that.
class kept_memory {
 public:
  /// Takes over a live block, unless it is in kept memory already. Returns whether it did.
  bool keep(allocation const& live) {
    if (piece_around(live.data) != nullptr) return false;
    pieces_.emplace(live.data, piece{live, 1});
    return true;
  }

  /// What the resource knows as a block around `data`, or null if that is not kept.
  [[nodiscard]] allocation const* whole_around(std::byte* data) {
    piece const* const found = piece_around(data);
    return found != nullptr ? &found->whole : nullptr;
  }

  [[nodiscard]] std::optional<allocation> allocate(std::size_t size, torch_stream stream) {
    std::byte* const data = gaps_[{stream.id(), current_tag().name()}].find(size);
    if (data == nullptr) return std::nullopt;
    return allocate_at(data, size);
  }

  [[nodiscard]] allocation allocate_at(std::byte* data, std::size_t size) {
    piece* const found = piece_around(data);
    TORCH_CHECK(found != nullptr, "a checkpoint of a graph's pool names memory that is gone");
    gaps_beside(found->whole).remove({data, size});
    ++found->blocks;
    allocation part = found->whole;
    part.data = data;
    part.size = size;
    return part;
  }

  /// A block that other streams use is not handed out again before `wake`.
  void deallocate(block const& freed) {
    gap_set::bytes const part{freed.memory.data, freed.memory.size};
    --piece_around(part.data())->blocks;
    freed.has_other_streams ? resting_.push_back(part) : open(part);
  }

  /// Between one graph and the next.
  void wake() {
    for (; !resting_.empty(); resting_.pop_back()) open(resting_.back());
  }

  /// Stops dividing, and gives up the pieces that hold no live block.
  [[nodiscard]] std::vector<allocation> release_unused() {
    gaps_.clear();
    resting_.clear();
    std::vector<allocation> unused;
    for (auto const& [data, each] : pieces_) {
      if (each.blocks == 0) unused.push_back(each.whole);
    }
    for (allocation const& each : unused) pieces_.erase(each.data);
    return unused;
  }

 private:
  struct piece {
    allocation whole;
    std::size_t blocks;
  };

  piece* piece_around(std::byte* data) {
    auto const after = pieces_.upper_bound(data);
    if (after == pieces_.begin()) return nullptr;
    piece& before = std::prev(after)->second;
    return data < before.whole.data + before.whole.size ? &before : nullptr;
  }

  gap_set& gaps_beside(allocation const& whole) {
    return gaps_[{whole.stream.id(), whole.tag.name()}];
  }

  void open(gap_set::bytes part) {
    allocation const& whole = piece_around(part.data())->whole;
    gaps_beside(whole).add(part, {whole.data, whole.size});
  }

  std::map<std::byte*, piece> pieces_;
  std::map<std::pair<c10::StreamId, std::string_view>, gap_set> gaps_;  // by stream and tag
  std::vector<gap_set::bytes> resting_;
};

}  // namespace millpond::torch_shim
