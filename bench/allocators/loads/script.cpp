#include "allocators/loads/script.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

namespace millpond::bench {
namespace {

class player final : public worker {
 public:
  player(std::shared_ptr<script const> calls, std::vector<shared_stream> streams)
      : script_{std::move(calls)}, streams_{std::move(streams)}, blocks_(script_->slots) {}

  void prepare(tested_allocator& tested) override {
    tested.make_calls(script_->setup, streams_, blocks_);
  }

  batch play(tested_allocator& tested) override {
    tested.make_calls(std::span{script_->cycle}.subspan(next_, script_->calls_per_batch), streams_,
                      blocks_);
    next_ = (next_ + script_->calls_per_batch) % script_->cycle.size();
    return {script_->calls_per_batch};
  }

  void release(tested_allocator& tested) override {
    tested.free_all(streams_.front().ref, blocks_);
  }

 private:
  std::shared_ptr<script const> script_;
  std::vector<shared_stream> streams_;
  std::vector<block> blocks_;
  std::size_t next_ = 0;
};

}  // namespace

std::uint32_t script_writer::allocate(std::size_t bytes, std::uint32_t stream) {
  if (empty_slots_.empty()) {
    empty_slots_.push_back(static_cast<std::uint32_t>(script_.slots++));
    allocations_.emplace_back();
  }
  std::uint32_t const slot = empty_slots_.back();
  empty_slots_.pop_back();
  allocations_[slot] = script_.cycle.emplace_back(call{bytes, slot, stream});
  streams_ = std::max<std::size_t>(streams_, stream + 1);
  live_bytes_ += bytes;
  peak_live_bytes_ = std::max(peak_live_bytes_, live_bytes_);
  return slot;
}

void script_writer::free(std::uint32_t slot, std::uint32_t stream) {
  script_.cycle.push_back({0, slot, stream});
  streams_ = std::max<std::size_t>(streams_, stream + 1);
  live_bytes_ -= std::exchange(allocations_[slot].bytes, 0);
  empty_slots_.push_back(slot);
}

recording script_writer::finish() && {
  for (call const& left : allocations_) {
    if (left.bytes != 0) free(left.slot, left.stream);
  }
  script_.calls_per_batch = script_.cycle.size();
  return {std::make_shared<script>(std::move(script_)), streams_, peak_live_bytes_};
}

log_load recorded_load(std::string name, std::string group,
                       std::function<recording()> const& make) {
  auto const read = [make, kept = std::make_shared<std::optional<recording>>()] {
    if (!*kept) *kept = make();
    return **kept;
  };
  // As in a program that uses the default stream, any further streams are its own.
  auto const make_workers = [read](stream_kind kind) {
    recording const log = read();
    auto streams =
        make_streams(kind == stream_kind::legacy ? stream_kind::owned : kind, log.streams);
    streams.front() = make_stream(kind);
    crew workers;
    workers.push_back(make_player(log.calls, streams));
    return workers;
  };
  return {{.name = std::move(name), .make_workers = make_workers, .allows_default_stream = true},
          [read] { return read().peak_live_bytes; },
          std::move(group)};
}

std::unique_ptr<worker> make_player(std::shared_ptr<script const> calls,
                                    std::vector<shared_stream> const& streams) {
  return std::make_unique<player>(std::move(calls), streams);
}

std::vector<shared_stream> make_streams(stream_kind kind, std::size_t count) {
  std::vector<shared_stream> streams;
  while (streams.size() < count) streams.push_back(make_stream(kind));
  return streams;
}

std::size_t random_size(std::mt19937& random, std::size_t largest, std::size_t smallest) {
  std::uniform_real_distribution<double> exponent{std::log2(smallest), std::log2(largest)};
  return static_cast<std::size_t>(std::exp2(exponent(random)));
}

}  // namespace millpond::bench
