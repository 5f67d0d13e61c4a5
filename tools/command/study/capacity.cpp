#include "command/study/capacity.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace millpond::command {
namespace {

constexpr std::size_t driver_page = 2_MiB;
/// A pool may ask the driver for this much more than a request.
constexpr std::size_t largest_pool_page = 32_MiB;
constexpr std::size_t block_rounding = 512;

/// The size of the driver's pages that have a live block in them, which no allocator can give back.
std::size_t bytes_in_used_pages(log_script const& script, std::size_t done) {
  std::vector<std::pair<std::size_t, std::size_t>> pages(script.slots);  // the first, and the end
  auto logged = script.addresses.begin();
  for (std::size_t index = 0; index < done; ++index) {
    step const next = script.steps[index];
    if (next.kind == step_kind::free) pages[next.slot] = {};
    if (next.kind != step_kind::allocate) continue;
    std::size_t const first = *logged / driver_page;
    pages[next.slot] = {first,
                        first + (*logged++ % driver_page + next.bytes - 1) / driver_page + 1};
  }
  std::ranges::sort(pages);
  std::size_t count = 0;
  std::size_t counted_until = 0;
  for (auto const& [first, end] : pages) {
    count += end - std::clamp(counted_until, first, end);
    counted_until = std::max(counted_until, end);
  }
  return count * driver_page;
}

}  // namespace

capacity::capacity(log_script const& script, std::optional<std::size_t> device_memory)
    : script_{script},
      failure_{script.failures.back()},
      request_{script.steps[failure_.step].bytes},
      need_{failure_.live + std::min(request_, max_request)},
      held_{std::clamp(failure_.facts.reserved.value_or(0), failure_.live, 2 * max_request)},
      total_{failure_.facts.device_total ? failure_.facts.device_total : device_memory} {
  if (failure_.facts.device_free)
    offered_ = held_ + std::min(*failure_.facts.device_free, max_request);
  std::size_t live = 0;
  for (std::size_t index = 0; index < failure_.step; ++index) {
    step const next = script.steps[index];
    earlier_peak_ = std::max(earlier_peak_, live += growth_of(next));
    std::size_t const padding = align_up(next.bytes, block_rounding) - next.bytes;
    if (next.kind == step_kind::allocate) rounding_ += padding;
    if (next.kind == step_kind::free) rounding_ -= padding;
  }
  rounding_ += std::min(driver_page, need_ / 100);
}

std::size_t capacity::at_most() const noexcept {
  return std::min({offered_.value_or(max_request), total_.value_or(max_request),
                   failure_.facts.cap.value_or(max_request)});
}

std::size_t capacity::at_least() const noexcept {
  return could_not_grow() ? at_most() : std::min(at_most(), std::max(held_, earlier_peak_));
}

bool capacity::exceeds(std::optional<std::size_t> bound) const noexcept {
  return bound && need_ + rounding_ > *bound;
}

bool capacity::could_not_grow() const noexcept {
  return (offered_ || failure_.facts.cap) &&
         held_ + std::min(request_, max_request) + largest_pool_page > at_most();
}

std::string capacity::sum() const {
  return absl::StrCat("The request of ", format_bytes(request_), " and the ",
                      format_bytes(failure_.live), " that were live come to ", format_bytes(need_));
}

verdict capacity::judge() const {
  if (exceeds(total_) || exceeds(offered_)) return judge_full_device();
  if (!exceeds(failure_.facts.cap)) return judge_enough_memory();
  std::optional<std::size_t> const free = failure_.facts.device_free;
  return {
      failure_cause::limit,
      absl::StrCat(sum(), ", which does not fit in the stack's limit of ", format_bytes(at_most()),
                   free ? ", though the device had " + format_bytes(*free) + " free" : "",
                   ". Raise the limit.")};
}

verdict capacity::judge_full_device() const {
  std::size_t const offered =
      std::min(offered_.value_or(max_request), total_.value_or(max_request));
  if (total_ && !exceeds(total_)) {
    // Every process pays for its CUDA context, so that is not counted as another program's memory.
    std::size_t const context = std::max(*total_ / 50, std::min(1_GiB, *total_ / 8));
    if (*total_ - offered > context) {
      return {failure_cause::outside,
              absl::StrCat(sum(), ", which would fit in the device's ", format_bytes(*total_),
                           ", but ", format_bytes(*total_ - offered),
                           " were in use outside the stack, by other allocators or processes.")};
    }
  }
  return {failure_cause::need,
          absl::StrCat(sum(), ", and the device offered ", format_bytes(offered),
                       ". No stack can make that fit.",
                       total_ ? ""
                              : " If the device is much larger, other programs held the rest: the "
                                "record lacks its size, which --device-memory gives.")};
}

verdict capacity::judge_enough_memory() const {
  // Blocks that the log does not show may fill what looks idle.
  bool const shows_all = script_.oddities.unmatched_frees.count == 0;
  std::size_t had = could_not_grow() ? at_most() : held_;
  if (!failure_.facts.reserved) {
    // Only holes that could not be given back count, and only if they are many. A limit on live
    // bytes is ruled out if more was live before.
    std::size_t const in_pages = bytes_in_used_pages(script_, failure_.step);
    had = in_pages >= need_ + need_ / 4 ? std::min(earlier_peak_, in_pages) : 0;
  }
  if (shows_all && !exceeds(had)) {
    return {failure_cause::fragmentation,
            absl::StrCat(sum(), ", and the stack had ", format_bytes(had),
                         " to work with, but not in one piece.")};
  }
  return {failure_cause::unknown, absl::StrCat(sum(), ". ", missing_facts())};
}

std::string capacity::missing_facts() const {
  if (script_.oddities.unmatched_frees.count != 0)
    return "The log lacks the blocks that are older than it. Log from the program's start.";
  if (offered_ && !could_not_grow()) {
    return absl::StrCat(
        "The device had ", format_bytes(*offered_ - held_),
        " free, so the stack refused by itself, at a limit that the record lacks, such as "
        "PyTorch's set_per_process_memory_fraction. Raise that, or record the limit with "
        "millpond's logging adaptor, which tells a full one from fragmentation.");
  }
  return absl::StrCat(
      need_ <= earlier_peak_
          ? "More was live before, so either the free memory was in pieces or something else had "
            "taken it. "
          : "",
      "The record does not tell what the stack held, its limit, or the device's free memory: "
      "millpond's logging adaptor records them.",
      total_ ? "" : " --device-memory gives the size of the program's device.");
}

}  // namespace millpond::command
