#include <millpond/adaptors/failure_callback_adaptor.hpp>

#include <absl/cleanup/cleanup.h>

#include <stdexcept>

namespace millpond::detail {
namespace {

/// A callback that this thread is in.
struct running_callback {
  layer const* owner;
  running_callback const* outer;
};
thread_local constinit running_callback const* innermost_callback = nullptr;

class retrying_layer final : public failure_callback_layer {
 public:
  retrying_layer(layer_share upstream, failure_callback callback)
      : failure_callback_layer{std::move(upstream)}, callback_{std::move(callback)} {
    if (!callback_) throw std::invalid_argument{"failure_callback needs a function to call"};
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    for (;;) {
      try {
        return adaptor_layer::allocate(stream, bytes, alignment);
      } catch (out_of_memory const&) {
        if (!should_retry(bytes, stream)) throw;
      }
    }
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    return upstream().grow(stream, block, bytes, new_bytes, alignment);
  }

  [[nodiscard]] std::string name() const override { return "failure_callback"; }

 private:
  bool should_retry(std::size_t bytes, stream_ref stream) {
    for (auto const* running = innermost_callback; running != nullptr; running = running->outer) {
      if (running->owner == this) return false;
    }
    running_callback const running{this, innermost_callback};
    innermost_callback = &running;
    absl::Cleanup const leave = [&] { innermost_callback = running.outer; };
    return callback_(bytes, stream);
  }

  failure_callback callback_;
};

}  // namespace

layer_share failure_callback_layer::make(layer_share upstream, failure_callback callback) {
  return layer_share::make<retrying_layer>(std::move(upstream), std::move(callback));
}

}  // namespace millpond::detail
