#pragma once

#include "pools/engine/backing/backing.hpp"
#include "pools/engine/central_heap.hpp"

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <memory>

namespace millpond::detail {

/// Chunks from `upstream`, which outlives the backing: of `chunk_size` bytes, or with zero of a
/// size that grows with the pool. A larger block gets a larger chunk.
[[nodiscard]] std::unique_ptr<backing> make_chunk_backing(central_heap& heap, layer& upstream,
                                                          std::size_t chunk_size);

}  // namespace millpond::detail
