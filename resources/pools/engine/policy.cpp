#include "pools/engine/policy.hpp"

#include <algorithm>
#include <limits>

namespace millpond::detail {

std::size_t unfenced_limit(std::size_t peak_live) noexcept {
  return std::max(32_MiB, peak_live / 2);
}

std::size_t next_allowance(allowance_facts const& stream) noexcept {
  constexpr std::size_t frees_before_allowance = 64;
  constexpr std::size_t frees_of_lasting_stream = 4096;
  constexpr std::size_t consumer_allowance = 4_MiB;
  if (stream.earlier_frees < frees_before_allowance) return 0;

  std::size_t limit = unfenced_limit(stream.peak_live);
  // What brief streams leave behind must not use up the share of the lasting ones.
  if (stream.earlier_frees < frees_of_lasting_stream) limit -= limit / 4;
  std::size_t const left = limit - std::min(limit, stream.held_by_others);
  // Half of that, so that busy streams settle on equal shares.
  std::size_t const share = stream.is_alone ? left : left / 2;
  // With no other stream to wait for the memory, it may grow in step with the pool's size.
  std::size_t const per_free = std::max(32_KiB, stream.is_alone ? limit / 4096 : 0);
  std::size_t const earned = std::min(stream.allowance + (stream.new_frees * per_free), share);
  return stream.frees_for_others ? std::min(earned, consumer_allowance) : earned;
}

bool is_oversized(std::size_t reserved, std::size_t request, std::size_t peak_live) noexcept {
  return reserved + request > (2 * peak_live) + 64_MiB;
}

bool is_wasteful(std::size_t reserved, std::size_t request, std::size_t peak_live) noexcept {
  return reserved + request > peak_live + std::max(peak_live * 12 / 100, 256_MiB);
}

void flush_budget::earn(std::size_t total_frees) noexcept {
  tokens_ = std::min(most_tokens, tokens_ + source_.take(total_frees));
}

bool flush_budget::should_flush(cache_figures const& cache, std::size_t reserved) noexcept {
  // A flush's locks and query cost as much as moving this many ranges.
  constexpr std::size_t ranges_per_flush = 8;
  // A stream's own ups and downs leave it less idle than this many times what it has live.
  constexpr std::size_t surplus_factor = 4;
  // A stream that frees what others allocate will not ask for it back.
  constexpr std::size_t consumer_surplus = 16_MiB;

  if (cache.idle == 0) return false;
  std::size_t const large_range = std::max(4_MiB, reserved / 256);
  if (cache.has_ended || cache.idle / (cache.idle_ranges + ranges_per_flush) >= large_range) {
    return true;
  }
  bool const has_surplus = cache.idle > cache.live * surplus_factor;
  if (cache.frees_for_others && has_surplus && cache.idle >= consumer_surplus) return true;
  if (tokens_ == 0 || !(cache.frees_for_others ? cache.idle > cache.live : has_surplus))
    return false;
  --tokens_;
  return true;
}

bool flush_budget::streams_take_turns(bool overlapped) noexcept {
  constexpr unsigned after_an_overlap = 64;
  idle_flushes_needed_ = overlapped ? after_an_overlap : std::max(idle_flushes_needed_, 1U) - 1;
  return idle_flushes_needed_ == 0;
}

move_budget::plan move_budget::plan_for(bool may_move_freely, std::size_t request,
                                        std::size_t reserved, std::size_t peak_live,
                                        std::size_t total_frees) noexcept {
  tokens_ += source_.take(total_frees);
  if (is_oversized(reserved, request, peak_live) ||
      (may_move_freely && is_wasteful(reserved, request, peak_live))) {
    return {std::numeric_limits<std::size_t>::max(), 0};
  }
  std::size_t const tolerated = peak_live + (peak_live * 3 / 100);
  return {tokens_, std::max(tolerated, reserved) - reserved};
}

void move_budget::settle(std::size_t pages_created, std::size_t pages_moved) noexcept {
  tokens_ = std::max(tokens_ + pages_created, pages_moved) - pages_moved;
}

page_sizes page_sizes::choose(block_shape const& shape, page_facts const& pool) noexcept {
  constexpr std::size_t fewest_pages = 512;
  constexpr std::size_t pages_in_a_small_limit = 768;
  constexpr std::size_t piece = 32_MiB;  // of a large block; copies are no faster on larger pages
  std::size_t const grain = pool.grain;
  if (shape.zone == small_zone) return {grain, grain, grain};
  if (pool.limit < fewest_pages * piece) {
    std::size_t const size =
        std::max(grain, align_down(pool.limit / pages_in_a_small_limit, grain));
    return {size, size, size};
  }
  std::size_t const most =
      std::max(piece, std::min(pool.room() / fewest_pages, pool.reserved / 64));
  std::size_t const blocks = shared_page / shape.size;
  std::size_t const least = align_up(blocks > 1 ? blocks * shape.size : shared_page, grain);
  // Rounding blocks up to pages must not use up much of the limit.
  bool const apart = pool.reserved < pool.peak_live + (pool.limit / 32);
  return {least, std::max(least, align_down(most, grain)), apart && blocks <= 1 ? grain : least,
          apart};
}

std::size_t quarantine_limit(page_facts const& pool) noexcept {
  return std::clamp(std::min(pool.peak_live / 128, pool.room() / 1024), least_quarantine, 32_MiB);
}

std::size_t room_for_others(std::size_t share) noexcept { return std::min(1_GiB, share / 32); }

std::size_t region_size(std::size_t needed, std::size_t pool_limit,
                        std::size_t address_limit) noexcept {
  return std::min({std::max(1_GiB, 32 * needed), 2 * pool_limit, address_limit / 16});
}

}  // namespace millpond::detail
