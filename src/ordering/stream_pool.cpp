#include <millpond/ordering/stream_pool.hpp>

#include <stdexcept>

namespace millpond {

stream_pool::stream_pool(std::size_t size, stream_options const& options) {
  if (size == 0) throw std::invalid_argument{"a stream_pool needs at least one stream"};
  streams_.reserve(size);
  while (streams_.size() < size) streams_.emplace_back(options);
}

}  // namespace millpond
