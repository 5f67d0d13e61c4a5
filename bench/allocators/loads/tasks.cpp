#include "allocators/loads/load.hpp"
#include "allocators/loads/script.hpp"

#include <absl/cleanup/cleanup.h>

#include <array>
#include <atomic>
#include <span>
#include <utility>

namespace millpond::bench {
namespace {

/// Blocks that are allocated together and freed together.
constexpr std::uint32_t parcel_size = 16;
using parcel = std::array<block, parcel_size>;

constexpr std::array<call, parcel_size> parcel_frees = [] {
  std::array<call, parcel_size> frees{};
  for (std::uint32_t slot = 0; slot < parcel_size; ++slot) frees[slot] = {0, slot};
  return frees;
}();

/// The calls that fill one parcel after another, with blocks of up to 1 MiB.
class parcel_allocations {
 public:
  explicit parcel_allocations(std::size_t seed) {
    std::mt19937 random{seed};
    for (std::uint32_t count = 0; count < 1024 * parcel_size; ++count) {
      calls_.push_back({random_size(random, 1_MiB), count % parcel_size});
    }
  }

  std::span<call const> next() {
    next_ = (next_ + parcel_size) % calls_.size();
    return std::span{calls_}.subspan(next_, parcel_size);
  }

 private:
  std::vector<call> calls_;
  std::size_t next_ = 0;
};

/// From one producer to one consumer.
struct conveyor {
  std::array<parcel, 16> parcels;
  alignas(64) std::atomic<std::size_t> filled{0};
  alignas(64) std::atomic<std::size_t> emptied{0};
};

class producer final : public worker {
 public:
  producer(std::shared_ptr<conveyor> belt, stream_kind kind, std::size_t seed)
      : belt_{std::move(belt)}, stream_{make_stream(kind)}, allocations_{seed} {}

  batch play(tested_allocator& tested) override {
    std::size_t const next = belt_->filled.load(std::memory_order_relaxed);
    if (next - belt_->emptied.load(std::memory_order_acquire) == belt_->parcels.size()) return {};
    tested.make_calls(allocations_.next(), {&stream_, 1},
                      belt_->parcels[next % belt_->parcels.size()]);
    belt_->filled.store(next + 1, std::memory_order_release);
    return {parcel_size};
  }

  void release(tested_allocator& tested) override {
    for (parcel& left : belt_->parcels) tested.free_all(stream_.ref, left);
  }

 private:
  std::shared_ptr<conveyor> belt_;
  shared_stream stream_;
  parcel_allocations allocations_;
};

class consumer final : public worker {
 public:
  consumer(std::shared_ptr<conveyor> belt, stream_kind kind)
      : belt_{std::move(belt)}, stream_{make_stream(kind)} {}

  batch play(tested_allocator& tested) override {
    std::size_t const next = belt_->emptied.load(std::memory_order_relaxed);
    if (next == belt_->filled.load(std::memory_order_acquire)) return {};
    tested.make_calls(parcel_frees, {&stream_, 1}, belt_->parcels[next % belt_->parcels.size()]);
    belt_->emptied.store(next + 1, std::memory_order_release);
    return {parcel_size};
  }

 private:
  std::shared_ptr<conveyor> belt_;
  shared_stream stream_;
};

class task_runner final : public worker {
 public:
  task_runner(stream_kind kind, bool time_the_streams)
      : kind_{kind}, time_the_streams_{time_the_streams} {}

  batch play(tested_allocator& tested) override {
    clock::time_point const start = clock::now();
    clock::duration const in_calls = run_task(tested, make_stream(kind_));
    clock::duration const on_stream = clock::now() - start - in_calls;
    return {std::size_t{2} * parcel_size, time_the_streams_ ? clock::duration{} : on_stream};
  }

 private:
  clock::duration run_task(tested_allocator& tested, shared_stream const& stream) {
    clock::time_point const start = clock::now();
    parcel blocks;
    absl::Cleanup const after_a_failure = [&] { tested.free_all(stream.ref, blocks); };
    tested.make_calls(allocations_.next(), {&stream, 1}, blocks);
    tested.make_calls(parcel_frees, {&stream, 1}, blocks);
    return clock::now() - start;
  }

  stream_kind kind_;
  bool time_the_streams_;
  parcel_allocations allocations_{0};
};

}  // namespace

load handover_load() {
  auto const make_workers = [](stream_kind kind) {
    crew workers;
    for (std::size_t pair = 0; pair < 4; ++pair) {
      auto const belt = std::make_shared<conveyor>();
      workers.push_back(std::make_unique<producer>(belt, kind, pair));
      workers.push_back(std::make_unique<consumer>(belt, kind));
    }
    return workers;
  };
  return {"4 producers, 4 consumers", make_workers};
}

load task_load(bool time_the_streams) {
  auto const make_workers = [=](stream_kind kind) {
    crew workers;
    workers.push_back(std::make_unique<task_runner>(kind, time_the_streams));
    return workers;
  };
  return {.name = time_the_streams ? "a stream for each task, with its making"
                                   : "a stream for each task",
          .make_workers = make_workers,
          .destroys_streams = true};
}

}  // namespace millpond::bench
