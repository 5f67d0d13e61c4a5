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
class parcel {
 public:
  static constexpr std::size_t blocks = 16;

  void fill(resource_ref resource, stream_ref stream, std::span<std::size_t const> sizes) {
    for (sizes_ = sizes; count_ < blocks; ++count_) {
      addresses_[count_] = resource.allocate(stream, sizes_[count_]);
    }
  }
  void empty(resource_ref resource, stream_ref stream) noexcept {
    for (std::size_t i = 0; i < count_; ++i) resource.deallocate(stream, addresses_[i], sizes_[i]);
    count_ = 0;
  }

 private:
  std::array<void*, blocks> addresses_{};
  std::span<std::size_t const> sizes_;
  std::size_t count_ = 0;
};

/// Sizes for one parcel after another, up to 1 MiB.
class parcel_sizes {
 public:
  explicit parcel_sizes(std::size_t seed) : sizes_(1024 * parcel::blocks) {
    std::mt19937 random{seed};
    for (std::size_t& size : sizes_) size = random_size(random, 1_MiB);
  }

  std::span<std::size_t const> next() {
    next_ = (next_ + parcel::blocks) % sizes_.size();
    return std::span{sizes_}.subspan(next_, parcel::blocks);
  }

 private:
  std::vector<std::size_t> sizes_;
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
      : belt_{std::move(belt)}, stream_{make_stream(kind)}, sizes_{seed} {}

  batch play(resource_ref resource) override {
    std::size_t const next = belt_->filled.load(std::memory_order_relaxed);
    if (next - belt_->emptied.load(std::memory_order_acquire) == belt_->parcels.size()) return {};
    belt_->parcels[next % belt_->parcels.size()].fill(resource, stream_.ref, sizes_.next());
    belt_->filled.store(next + 1, std::memory_order_release);
    return {parcel::blocks};
  }

  void release(resource_ref resource) noexcept override {
    for (parcel& left : belt_->parcels) left.empty(resource, stream_.ref);
  }

 private:
  std::shared_ptr<conveyor> belt_;
  shared_stream stream_;
  parcel_sizes sizes_;
};

class consumer final : public worker {
 public:
  consumer(std::shared_ptr<conveyor> belt, stream_kind kind)
      : belt_{std::move(belt)}, stream_{make_stream(kind)} {}

  batch play(resource_ref resource) override {
    std::size_t const next = belt_->emptied.load(std::memory_order_relaxed);
    if (next == belt_->filled.load(std::memory_order_acquire)) return {};
    belt_->parcels[next % belt_->parcels.size()].empty(resource, stream_.ref);
    belt_->emptied.store(next + 1, std::memory_order_release);
    return {parcel::blocks};
  }

 private:
  std::shared_ptr<conveyor> belt_;
  shared_stream stream_;
};

class task_runner final : public worker {
 public:
  task_runner(stream_kind kind, bool time_the_streams)
      : kind_{kind}, time_the_streams_{time_the_streams} {}

  batch play(resource_ref resource) override {
    clock::time_point const start = clock::now();
    clock::duration const in_calls = run_task(resource, make_stream(kind_));
    clock::duration const on_stream = clock::now() - start - in_calls;
    return {2 * parcel::blocks, time_the_streams_ ? clock::duration{} : on_stream};
  }

 private:
  clock::duration run_task(resource_ref resource, shared_stream const& stream) {
    clock::time_point const start = clock::now();
    {
      parcel blocks;
      absl::Cleanup const empty = [&] { blocks.empty(resource, stream.ref); };
      blocks.fill(resource, stream.ref, sizes_.next());
    }
    return clock::now() - start;
  }

  stream_kind kind_;
  bool time_the_streams_;
  parcel_sizes sizes_{0};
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
