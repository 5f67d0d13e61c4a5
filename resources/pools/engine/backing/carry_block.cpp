#include "pools/engine/backing/carry_block.hpp"

#include "driver/transfers.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>

#include <utility>

namespace millpond::detail {

void carry_block(requester& call, address_space& space, range& old, address to,
                 remap_transaction& remap, fence const& last_use) {
  stream_cache& cache = *call.cache();
  cache.assume_locked();
  device_stream const stream = cache.owner().stream;
  address_space::page_run const pages = space.pages_in(old.span());
  byte_range const whole{pages.front().first, pages.back().first + pages.back().second.size};
  call.restock();
  remap.map();

  absl::Cleanup wait_before_unmapping = [&] {
    attempt([&] { active_driver().synchronize(stream); });  // a fence would need host memory
  };
  for (auto const& [begin, end] : {std::pair{old.begin, whole.begin}, {whole.end, old.end()}}) {
    if (begin == end) continue;
    active<transfers>().copy(stream, pointer_to(to + (begin - old.begin)), pointer_to(begin),
                             end - begin);
  }
  std::move(wait_before_unmapping).Cancel();

  range* middle = &old;
  if (whole.end != old.end()) {
    cache.add_freed(split(old, whole.end - old.begin, call.heap().records().take()), false);
  }
  if (whole.begin != old.begin) {
    middle = &split(old, whole.begin - old.begin, call.heap().records().take());
    cache.add_freed(old, false);
  }
  remap.commit(last_use, middle);
}

}  // namespace millpond::detail
