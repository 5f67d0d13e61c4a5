#include "pools/engine/lane.hpp"

#include <millpond/core/attempt.hpp>

#include <span>
#include <utility>

namespace millpond::detail {
namespace {

/// A raw stream holds at most this much unfenced, or this share of the pool if that is more.
constexpr std::size_t usual_allowance = 64_MiB;
constexpr std::size_t allowances_per_pool = 16;

/// Sends the parts of `whole` that `unfenced` covers to `kept`, and the others to `taken`.
void divide(range& whole, std::span<unfenced_frees::interval const> unfenced, range_list& kept,
            range_list& taken, spare_records& records) noexcept {
  range* rest = &whole;
  auto const send_up_to = [&](address end, range_list& to) {
    range& part = *rest;
    rest = end < part.end() ? &split(part, end - part.begin, records.take()) : nullptr;
    to.push(part);
  };
  auto next = std::ranges::upper_bound(unfenced, whole.begin, {}, &unfenced_frees::interval::end);
  while (rest != nullptr) {
    if (next == unfenced.end()) {
      send_up_to(rest->end(), taken);
    } else if (rest->begin < next->begin) {
      send_up_to(next->begin, taken);
    } else {
      send_up_to((next++)->end, kept);
    }
  }
}

}  // namespace

void lane::merge_spares(std::optional<unsigned> zone) noexcept {
  for (unsigned each = 0; each < zone_count; ++each) {
    if (each != zone.value_or(each)) continue;
    quick_.take_all(each, [this](range& spare) { idle.add(live.remove(live.find(spare.begin))); });
  }
}

bool lane::can_bequeath() const {
  if (idle.bytes() > usual_allowance) return false;
  if (is_raw_) return unfenced_.empty() && last_fence_.has_passed();
  std::optional<fence> const end = stream_.fence_from_outside(false);
  return end && end->has_passed();
}

void lane::bind(timeline stream) noexcept {
  stream_ = std::move(stream);
  id = stream_.id();
  is_raw_ = stream_.is_raw();
  if (!last_fence_.was_seen_to_pass()) last_fence_ = {};  // else its event is used again
  unfenced_.reset();
  bytes_drawn = 0;
  most_live_bytes = 0;
}

void lane::fence_or_mark_all() noexcept {
  if (attempt([this] { last_fence_.renew(stream_.stream()); })) {
    unfenced_.clear(std::max(usual_allowance, *pool_reserved_ / allowances_per_pool));
  } else {
    last_fence_ = {};
    unfenced_.cover_everything();
  }
}

std::optional<fence> lane::fence_in_call() {
  return is_raw_ ? fence::after(stream_.stream()) : stream_.fence_from_outside(true);
}

void lane::note_inherited() noexcept {
  if (is_raw_) fence_or_mark_all();
}

std::optional<fence> lane::surrender(std::optional<unsigned> zone, range_list& taken,
                                     record_store& records) {
  bytes_drawn = 0;
  if (!is_raw_) {
    taken = idle.remove_all(zone);
    return std::nullopt;
  }
  std::span const unfenced = unfenced_.intervals();
  records.reserve(2 * unfenced.size());
  range_list all = idle.remove_all(zone);
  range_list kept;
  while (range* const each = all.pop()) divide(*each, unfenced, kept, taken, records);
  if (!kept.empty()) zone ? unfenced_.tighten() : unfenced_.revoke_allowance();
  idle.add_all(kept);
  return last_fence_;
}

}  // namespace millpond::detail
