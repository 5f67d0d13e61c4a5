#include "allocators/loads/script.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace millpond::bench {
namespace {

class player final : public worker {
 public:
  player(std::shared_ptr<script const> calls, std::vector<shared_stream> streams)
      : script_{std::move(calls)}, streams_{std::move(streams)}, blocks_(script_->slots) {}

  void prepare(resource_ref resource) override { make_calls(resource, script_->setup); }

  batch play(resource_ref resource) override {
    make_calls(resource, std::span{script_->cycle}.subspan(next_, script_->calls_per_batch));
    next_ = (next_ + script_->calls_per_batch) % script_->cycle.size();
    return {script_->calls_per_batch};
  }

  void release(resource_ref resource) noexcept override {
    for (block& held : blocks_) {
      if (held.bytes != 0) free(resource, streams_.front().ref, held);
    }
  }

 private:
  struct block {
    void* address = nullptr;
    std::size_t bytes = 0;
  };

  static void free(resource_ref const& resource, stream_ref stream, block& held) noexcept {
    resource.deallocate(stream, held.address, std::exchange(held.bytes, 0));
  }

  void make_calls(resource_ref resource, std::span<call const> calls) {
    constexpr std::size_t ahead = 8;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      // Among many blocks, the player's own cache misses would count as the allocator's.
      __builtin_prefetch(&blocks_[calls[std::min(i + ahead, calls.size() - 1)].slot]);
      call const& next = calls[i];
      block& held = blocks_[next.slot];
      stream_ref const stream = streams_[next.stream].ref;
      if (next.bytes != 0) {
        held = {resource.allocate(stream, next.bytes), next.bytes};
      } else {
        free(resource, stream, held);
      }
    }
  }

  std::shared_ptr<script const> script_;
  std::vector<shared_stream> streams_;
  std::vector<block> blocks_;
  std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<worker> make_player(std::shared_ptr<script const> calls,
                                    std::vector<shared_stream> const& streams) {
  return std::make_unique<player>(std::move(calls), streams);
}

std::vector<shared_stream> make_streams(stream_kind kind, std::size_t count) {
  std::vector<shared_stream> streams;
  while (streams.size() < count) streams.push_back(make_stream(kind));
  return streams;
}

std::size_t random_size(std::mt19937& random, std::size_t largest) {
  std::uniform_real_distribution<double> exponent{8, std::log2(largest)};
  return static_cast<std::size_t>(std::exp2(exponent(random)));
}

}  // namespace millpond::bench
