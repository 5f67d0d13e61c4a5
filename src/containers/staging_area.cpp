#include "containers/staging_area.hpp"

#include "core/immortal.hpp"
#include "driver/host_memory.hpp"

#include <vector>

namespace millpond::detail {
namespace {

constexpr std::array area_sizes{64_KiB, 1_MiB, 4_MiB, staging_area::max_bytes};
constexpr std::size_t areas_of_each_size = 8;

struct all_areas {
  using of_one_size = std::array<staging_area, areas_of_each_size>;
  std::vector<std::array<of_one_size, area_sizes.size()>> by_device{
      static_cast<std::size_t>(active_driver().device_count())};
};

}  // namespace

staging_area::lease staging_area::take(int device, std::size_t bytes) {
  std::size_t size = 0;
  while (area_sizes.at(size) < bytes) ++size;
  for (staging_area& area : immortal<all_areas>().by_device[device][size]) {
    if (area.leased_.test_and_set()) continue;
    lease held{&area};
    if (!area.fences_[area.last_marked_].has_passed()) continue;
    context_generation const now = active_driver().generation_of(device);
    if (area.data_ == nullptr || area.pinned_in_ != now) {
      area.data_ =
          static_cast<std::byte*>(active<host_memory>().allocate_pinned(device, area_sizes[size]));
      area.pinned_in_ = now;
    }
    return area.data_ != nullptr ? std::move(held) : nullptr;
  }
  return nullptr;
}

void staging_area::mark_busy(std::size_t slot, device_stream stream) {
  fences_[slot].renew(stream);
  last_marked_ = slot;
}

}  // namespace millpond::detail
