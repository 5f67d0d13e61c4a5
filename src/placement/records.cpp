#include "placement/records.hpp"

#include "placement/invariant.hpp"

namespace millpond::detail {
namespace {

/// Slabs are small until there are a huge page's worth of them, and whole huge pages from then on.
constexpr std::size_t small_slab = 256;
constexpr std::size_t large_slab = huge_page / sizeof(range);

}  // namespace

void record_store::reserve(std::size_t wanted) {
  while (count() < wanted) {
    std::size_t const size = slabs_.size() < large_slab / small_slab ? small_slab : large_slab;
    for (range& record : slabs_.emplace_back(size)) put(record);
  }
}

void record_store::top_up(record_list& other, std::size_t wanted) {
  while (other.count() < wanted) other.put(make());
}

range& record_store::make_region(address begin, std::size_t size, unsigned zone) {
  reserve(2);
  range& whole = take();
  range& end = take();
  whole.begin = begin;
  whole.size = size;
  whole.zone = static_cast<std::uint8_t>(zone);
  whole.before = nullptr;
  whole.holder_before = no_holder;
  whole.after = &end;
  end.begin = whole.end();
  end.size = 0;
  end.before = &whole;
  end.holder_before = no_holder;
  end.after = nullptr;
  return whole;
}

void record_store::drop_region(range& whole) noexcept {
  put(*whole.after);
  put(whole);
}

void validate_region(range const& first, std::size_t size) {
  range const* each = &first;
  for (; each->after != nullptr; each = each->after) {
    require(each->size != 0 && is_aligned(each->begin | each->size, granule),
            "a range is whole granules");
    require(each->after->begin == each->end() && each->after->before == each &&
                each->after->holder_before == each->holder,
            "neighbours adjoin and know each other");
  }
  require(each->begin == first.begin + size, "a region's ranges cover it");
}

}  // namespace millpond::detail
