#include "pools/engine/pool_state.hpp"

#include "ordering/identity.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

namespace millpond::detail {
namespace {

backlog::batch& open_behind(lane const& source, backlog& waiting) {
  claims behind;
  behind.add(prior_work{source.stream(), std::nullopt});
  return waiting.open(std::move(behind));
}

}  // namespace

pool_state::pool_state(int on_device, std::optional<std::size_t> max_size, bool allows_device_fence)
    : device{on_device},
      cap{max_size},
      may_fence_device{allows_device_fence},
      devices_seen(static_cast<std::size_t>(active_driver().device_count())),
      lanes{std::make_unique<lane>(next_tag++, reserved)} {
  devices_seen.at(static_cast<std::size_t>(device)) = true;
  lanes.streamless().bind({stream_ref::none(), no_stream_id, device});
}

lane& pool_state::lane_for(stream_ref stream, stream_id id) {
  lane* found = lanes.find(id);
  if (found == nullptr) {
    timeline line{stream, id, device};
    devices_seen[static_cast<std::size_t>(line.stream().device)] = true;
    found = lanes.find_spare(line);
    if (found == nullptr) found = &lanes.add(std::make_unique<lane>(next_tag++, reserved));
    std::scoped_lock const lock{found->lock};
    if (!found->can_bequeath()) drain_unfenced_too(*found);
    // Else each of many lanes would creep up to the most records that one may hoard.
    while (found->spares.count() > 2 * records_per_lane) records.put(found->spares.take());
    found->bind(std::move(line));
  } else if (stream.known() != nullptr && found->stream().is_raw()) {
    timeline line{stream, id, device};
    std::scoped_lock const lock{found->lock};
    found->bind(std::move(line));
  }
  lanes.note_use(*found, stream);
  return *found;
}

void pool_state::drain(lane& source, std::optional<unsigned> zone) {
  source.merge_spares(zone);
  if (source.idle.bytes() == 0) return;
  backlog::batch& given = open_behind(source, waiting);
  given.behind.work.front().end = source.surrender(zone, given.ranges, records);
}

void pool_state::drain_unfenced_too(lane& source) {
  drain(source);
  if (source.idle.bytes() == 0) return;
  backlog::batch& rest = open_behind(source, waiting);
  rest.ranges = source.idle.remove_all();
}

void pool_state::collect(bool may_add_waits) {
  strand_strays();
  branches.collect(common);
  range_list safe;
  absl::Cleanup const keep = [&] { common.add_all(safe); };
  waiting.collect(safe, may_add_waits);
}

std::optional<int> pool_state::capturing_device() const {
  for (std::size_t each = 0; each < devices_seen.size(); ++each) {
    if (devices_seen[each] && is_capture_known(static_cast<int>(each))) return each;
  }
  return std::nullopt;
}

void pool_state::strand_strays() noexcept {
  range_list in_graphs;
  while (range* const each = strays.pop()) {
    auto const noted = notes.find(each->begin);
    if (noted != notes.end() && noted->second.live_graph()) {
      in_graphs.push(*each);
      continue;
    }
    if (noted != notes.end()) notes.erase(noted);
    each->has_claims = false;
    waiting.strand(*each);
  }
  strays = std::move(in_graphs);
}

std::vector<fence> pool_state::fence_devices() const {
  std::vector<fence> fences;
  for (std::size_t each = 0; each < devices_seen.size(); ++each) {
    if (devices_seen[each]) fences.push_back(fence::after_device(static_cast<int>(each)));
  }
  return fences;
}

void pool_state::add_up_peaks() noexcept {
  std::size_t bound = 0;
  for (auto const& each : lanes.all()) {
    each->most_live_bytes = std::max(each->most_live_bytes, each->peak_live_bytes);
    bound += std::exchange(each->peak_live_bytes, each->live_bytes);
  }
  peak_live = std::max(peak_live, std::min(bound, peak_reserved));
}

std::size_t pool_state::sum(relaxed<std::size_t> lane::* member) const noexcept {
  std::size_t total = 0;
  for (auto const& each : lanes.all()) total += (*each).*member;
  return total;
}

std::size_t pool_state::room_under_cap() const noexcept {
  std::size_t const most = cap.value_or(std::numeric_limits<std::size_t>::max() / 2);
  return most - std::min<std::size_t>(most, reserved);
}

void pool_state::add_reserved(std::size_t bytes) noexcept {
  reserved += bytes;
  peak_reserved = std::max<std::size_t>(peak_reserved, reserved);
}

}  // namespace millpond::detail
