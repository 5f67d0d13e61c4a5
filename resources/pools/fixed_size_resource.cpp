#include "pools/engine/pool_engine.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/pools/fixed_size_resource.hpp>

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <stdexcept>

namespace millpond::detail {
namespace {

engine_options engine_for(fixed_size_options const& options) {
  std::size_t const block = align_up(options.block_size, granule);
  std::size_t blocks = options.blocks_per_chunk;
  std::string name = "fixed_size(" + memory_amount{options.block_size}.describe();
  if (blocks != 0) absl::StrAppend(&name, ", blocks_per_chunk=", blocks);
  if (blocks == 0) blocks = std::max<std::size_t>(std::clamp(16 * block, 2_MiB, 32_MiB) / block, 1);
  return {.name = name + ")", .chunk_size = blocks * block, .smallest_block = block};
}

class one_size_pool final : public pool_engine, public fixed_size_layer {
 public:
  one_size_pool(layer_share upstream, fixed_size_options const& options)
      : pool_engine{std::move(upstream), engine_for(options)},
        fixed_size_layer{options.block_size} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    if (bytes > block_size) [[unlikely]] {
      refuse(bytes);
    }
    return pool_engine::allocate(stream, bytes, alignment);
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    if (new_bytes > block_size) return nullptr;
    return pool_engine::grow(stream, block, bytes, new_bytes, alignment);
  }

 private:
  [[noreturn, gnu::noinline]] void refuse(std::size_t bytes) const {
    throw out_of_memory{{.stack = describe(),
                         .requested = bytes,
                         .cause = absl::StrCat("each block has only ", block_size, " bytes")}};
  }
};

}  // namespace

void fixed_size_layer::check(fixed_size_options const& options) {
  if (options.block_size == 0) throw std::invalid_argument{"a fixed block size cannot be zero"};
  if (options.block_size > max_request ||
      options.blocks_per_chunk > max_request / align_up(options.block_size, granule)) {
    throw std::invalid_argument{"a chunk of fixed-size blocks cannot pass " +
                                format_bytes(max_request)};
  }
}

layer_share fixed_size_layer::make(layer_share upstream, fixed_size_options const& options) {
  check(options);
  return layer_share::make<one_size_pool>(std::move(upstream), options);
}

}  // namespace millpond::detail
