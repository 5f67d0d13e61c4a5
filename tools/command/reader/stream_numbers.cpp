#include "command/reader/stream_numbers.hpp"

namespace millpond::detail {
namespace {

stream_kind kind_of(logged_stream stream) noexcept {
  if (stream.id == logged_stream::synchronous) return stream_kind::synchronous;
  if (stream.handle <= static_cast<address>(default_stream::legacy)) return stream_kind::legacy;
  return stream.handle == static_cast<address>(default_stream::per_thread) ? stream_kind::per_thread
                                                                           : stream_kind::created;
}

}  // namespace

std::uint32_t stream_numbers::find(logged_stream stream, std::uint32_t thread) {
  stream_kind const kind = kind_of(stream);
  auto const fresh = static_cast<std::uint32_t>(listed_.size());
  std::uint32_t index = fresh;
  if (kind != stream_kind::created) {
    std::uint32_t const owner = kind == stream_kind::per_thread ? thread : 0;
    index = defaults_.try_emplace({kind, owner}, fresh).first->second;
  } else {
    // A row with no id, as from a capture, is on the latest stream that had its handle.
    std::uint32_t& latest = by_handle_.try_emplace(stream.handle, fresh).first->second;
    if (stream.id != 0) {
      bool const lacks_id = latest != fresh && listed_[latest].logged.id == 0;
      if (lacks_id) listed_[latest].logged.id = stream.id;
      latest = by_id_.try_emplace(stream.id, lacks_id ? latest : fresh).first->second;
    }
    index = latest;
  }
  if (index == fresh) listed_.push_back({kind, stream, thread});
  return index;
}

}  // namespace millpond::detail
