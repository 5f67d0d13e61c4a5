#include "pools/sleep/saved_copy.hpp"

#include "driver/host_memory.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <optional>
#include <unordered_set>

namespace millpond::detail {
namespace {

/// Pins new segments a few ahead of their use, so that touching one, registering another and
/// copying to a third overlap.
class segment_supply {
 public:
  segment_supply(int device, std::size_t bytes) : device_{device}, left_{bytes} {}

  /// Empty if the host has no room.
  [[nodiscard]] std::optional<pinned_pages> next() {
    constexpr std::size_t segment_size = 256_MiB;
    constexpr std::size_t most_ahead = 3;
    while (left_ != 0 && ahead_.size() < most_ahead) {
      std::size_t const bytes = std::min(left_, segment_size);
      // The caller pins the first itself, and any for which no thread can be had.
      auto const how =
          ahead_.empty() ? std::launch::deferred : std::launch::async | std::launch::deferred;
      ahead_.push_back(std::async(how, &pinned_pages::make, device_, bytes, on_fork::absent));
      left_ -= bytes;
    }
    std::optional<pinned_pages> made = ahead_.front().get();
    ahead_.pop_front();
    return made;
  }

 private:
  int device_;
  std::size_t left_;
  std::deque<std::future<std::optional<pinned_pages>>> ahead_;
};

}  // namespace

std::size_t used_bytes(std::span<lent_page const> pages) noexcept {
  std::size_t total = 0;
  for (lent_page const& page : pages) {
    for (byte_range const part : page.used) total += part.size();
  }
  return total;
}

bool saved_copy::save(int device, std::span<lent_page const> pages) {
  // A reset has left them pageable, and so slow.
  segments_.remove_if([](pinned_pages const& each) { return each.was_reset(); });
  count_bytes();
  std::size_t const lacking = std::max<std::size_t>(used_bytes(pages), bytes_) - bytes_;
  if (lacking != 0 && !active<host_memory>().has_room_to_pin(lacking)) return false;

  segment_supply supply{device, lacking};
  auto next_kept = segments_.begin();
  pinned_pages const* segment = nullptr;
  byte_range room{};
  auto const open_next_segment = [&] {
    if (next_kept != segments_.end()) {
      segment = &*next_kept++;
    } else if (std::optional<pinned_pages> made = supply.next()) {
      segment = &added_.emplace_back(std::move(*made));
    } else {
      return false;
    }
    room = segment->range();
    return true;
  };

  copy_queue copies{device};
  for (lent_page const& page : pages) {
    for (byte_range left : page.used) {
      while (left.size() != 0) {
        if (room.size() == 0 && !open_next_segment()) return false;
        std::size_t const bytes = std::min(left.size(), room.size());
        pieces_.push_back({{left.begin, left.begin + bytes}, room.begin, segment});
        copies.copy(room.begin, left.begin, bytes);
        left.begin += bytes;
        room.begin += bytes;
      }
    }
  }
  copies.finish();
  return true;
}

void saved_copy::commit() noexcept {
  segments_.splice(segments_.end(), added_);
  count_bytes();
}

void saved_copy::roll_back() noexcept {
  forget_contents();
  added_.clear();
}

std::span<saved_copy::piece const> saved_copy::pieces_in(byte_range part) const noexcept {
  auto const first = std::ranges::partition_point(
      pieces_, [&](piece const& each) { return each.on_device.end <= part.begin; });
  auto const last = std::ranges::partition_point(
      pieces_, [&](piece const& each) { return each.on_device.begin < part.end; });
  return {first, last};
}

void saved_copy::restore(copy_queue& copies, byte_range part) const {
  if (pieces_.empty()) return copies.zero(part);
  for (piece const& each : pieces_in(part)) {
    address const begin = std::max(part.begin, each.on_device.begin);
    address const end = std::min(part.end, each.on_device.end);
    copies.copy(begin, each.on_host + (begin - each.on_device.begin), end - begin);
  }
}

void saved_copy::shrink_to(std::span<lent_page const> pages) {
  std::unordered_set<pinned_pages const*> needed;
  for (lent_page const& page : pages) {
    for (byte_range const part : page.used) {
      for (piece const& each : pieces_in(part)) needed.insert(each.segment);
    }
  }
  std::erase_if(pieces_, [&](piece const& each) { return !needed.contains(each.segment); });
  segments_.remove_if([&](pinned_pages const& each) { return !needed.contains(&each); });
  count_bytes();
}

void saved_copy::count_bytes() noexcept {
  std::size_t total = 0;
  for (pinned_pages const& each : segments_) total += each.range().size();
  bytes_ = total;
}

}  // namespace millpond::detail
