#include "ordering/known_streams.hpp"

#include "core/immortal.hpp"
#include "ordering/stream_state.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

namespace millpond::detail {
namespace {

struct known_streams {
  std::mutex mutex;
  std::vector<std::weak_ptr<stream_state>> all;
};

}  // namespace

void add_known_stream(std::weak_ptr<stream_state> stream) {
  auto& known = immortal<known_streams>();
  std::scoped_lock const lock{known.mutex};
  if (known.all.size() == known.all.capacity()) {
    std::erase_if(known.all, [](auto const& each) { return each.expired(); });
    known.all.reserve(2 * known.all.size());
  }
  known.all.push_back(std::move(stream));
}

bool any_known_stream_is_capturing(int device) {
  auto& known = immortal<known_streams>();
  std::scoped_lock const lock{known.mutex};
  return std::ranges::any_of(known.all, [device](auto const& each) {
    std::shared_ptr<stream_state> const stream = each.lock();
    return stream && stream->device == device && stream->is_capturing();
  });
}

}  // namespace millpond::detail
