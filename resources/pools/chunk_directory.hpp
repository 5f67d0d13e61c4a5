#pragma once

#include "core/address.hpp"
#include "core/thread_shards.hpp"

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

namespace millpond::detail {

/// Tells which of several pools over one upstream holds an address.
class chunk_directory : public std::enable_shared_from_this<chunk_directory> {
 public:
  /// What pool number `owner` is to use in place of `upstream`. It keeps the directory alive, and
  /// passes no `trim` on.
  [[nodiscard]] layer_share source_for(std::size_t owner, layer_share upstream);
  [[nodiscard]] std::optional<std::size_t> owner_of(void const* block) noexcept;

 private:
  class source;
  struct reader {};
  struct chunk {
    address begin;
    std::size_t owner;
  };

  thread_shards<reader> readers_;
  std::map<address, chunk> by_end_;
};

}  // namespace millpond::detail
