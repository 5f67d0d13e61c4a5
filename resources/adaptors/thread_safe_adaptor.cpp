#include "core/description/layer_registry.hpp"
#include "core/spin_lock.hpp"

#include <millpond/adaptors/thread_safe_adaptor.hpp>

#include <atomic>
#include <mutex>
#include <thread>

namespace millpond::detail {
namespace {

/// A callback or a report handler below may come back in through the top of the stack.
class reentrant_lock {
 public:
  void lock() noexcept {
    std::thread::id const self = std::this_thread::get_id();
    if (holder_.load(std::memory_order_relaxed) != self) {
      lock_.lock();
      holder_.store(self, std::memory_order_relaxed);
    }
    ++depth_;
  }
  void unlock() noexcept {
    if (--depth_ != 0) return;
    holder_.store({}, std::memory_order_relaxed);
    lock_.unlock();
  }

 private:
  spin_lock lock_;
  std::atomic<std::thread::id> holder_;
  unsigned depth_ = 0;
};

class locking_layer final : public thread_safe_layer {
 public:
  using thread_safe_layer::thread_safe_layer;

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    std::scoped_lock const lock{lock_};
    return adaptor_layer::allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    std::scoped_lock const lock{lock_};
    upstream().deallocate(stream, block, bytes, alignment);
  }
  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    std::scoped_lock const lock{lock_};
    return upstream().grow(stream, block, bytes, new_bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) override {
    std::scoped_lock const lock{lock_};
    upstream().record_use(block, stream);
  }
  void trim() override {
    std::scoped_lock const lock{lock_};
    upstream().trim();
  }
  void prepare(sleep_transaction& change) override {
    std::scoped_lock const lock{lock_};
    upstream().prepare(change);
  }
  memory_usage usage() override {
    std::scoped_lock const lock{lock_};
    return upstream().usage();
  }
  [[nodiscard]] std::string name() const override { return "thread_safe"; }

 private:
  alignas(cache_line) reentrant_lock lock_;
};

named_layer const named{[] {
  return plain_adaptor<locking_layer>("thread_safe",
                                      "Lets one thread at a time into a resource of your own");
}};

}  // namespace

layer_share thread_safe_layer::make(layer_share upstream) {
  return layer_share::make<locking_layer>(std::move(upstream));
}

}  // namespace millpond::detail
