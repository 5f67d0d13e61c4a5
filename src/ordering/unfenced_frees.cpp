#include "ordering/unfenced_frees.hpp"

#include <limits>

namespace millpond::detail {

void unfenced_frees::cover_everything() noexcept {
  freed_[0] = {0, std::numeric_limits<address>::max()};
  count_ = 1;
  allowance_ = 0;
}

std::span<unfenced_frees::interval const> unfenced_frees::intervals() noexcept {
  std::span const all{freed_.data(), count_};
  std::ranges::sort(all, {}, &interval::begin);
  count_ = 0;
  for (interval const each : all) {
    if (count_ != 0 && each.begin <= freed_[count_ - 1].end) {
      freed_[count_ - 1].end = std::max(freed_[count_ - 1].end, each.end);
    } else {
      freed_[count_++] = each;
    }
  }
  return all.first(count_);
}

}  // namespace millpond::detail
