#include "placement/live_blocks.hpp"

#include <bit>

namespace millpond::detail {
namespace {

constexpr std::size_t first_bucket_count = 256;

/// A small table is kept sparse, so that the first record is nearly always the one. A large one
/// is filled, so that more of it stays in the cache.
std::ptrdiff_t capacity_of(std::size_t bucket_count) {
  constexpr std::size_t largest_sparse_table = std::size_t{1} << 12U;
  return static_cast<std::ptrdiff_t>(bucket_count <= largest_sparse_table ? bucket_count / 4
                                                                          : bucket_count);
}

}  // namespace

live_blocks::live_blocks() { resize(first_bucket_count); }

void live_blocks::make_room() {
  while (is_crowded()) resize(2 * buckets_.size());
}

void live_blocks::resize(std::size_t bucket_count) {
  huge_page_vector<range*> const old =
      std::exchange(buckets_, huge_page_vector<range*>(bucket_count));
  shift_ = 64 - static_cast<unsigned>(std::countr_zero(bucket_count));
  room_ = capacity_of(bucket_count);
  for (range* each : old) {
    while (each != nullptr) add(*std::exchange(each, each->next));
  }
}

}  // namespace millpond::detail
