#include "preload/run/place_layers.hpp"

#include "preload/run/process.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/driver/device.hpp>

#include <exception>
#include <utility>

namespace millpond::run {
namespace {

using detail::layer_share;

thread_local constinit real_call const* pending_call = nullptr;

/// Hands a call to the `caller_layer` that this thread reaches next.
class pending_scope {
 public:
  explicit pending_scope(real_call const& call) noexcept
      : outer_{std::exchange(pending_call, &call)} {}
  pending_scope(pending_scope const&) = delete;
  pending_scope& operator=(pending_scope const&) = delete;
  ~pending_scope() { pending_call = outer_; }

 private:
  real_call const* outer_;
};

/// Makes the pending call, once. So a layer that undoes an allocation leaves it to the program.
class caller_layer final : public detail::layer {
 public:
  explicit caller_layer(int place)
      : layer{place == host_place ? any_device : place,
              place == host_place ? memory_access::host_device : memory_access::device} {}

  void* allocate(stream_ref /*stream*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    return call();
  }
  void deallocate(stream_ref /*stream*/, void* /*block*/, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) noexcept override {
    call();
  }
  void* grow(stream_ref /*stream*/, void* /*block*/, std::size_t /*bytes*/,
             std::size_t /*new_bytes*/, std::size_t /*alignment*/) override {
    return call();
  }
  [[nodiscard]] std::string name() const override { return "program"; }

 private:
  static void* call() {
    real_call const* const pending = std::exchange(pending_call, nullptr);
    return pending != nullptr ? (*pending)() : nullptr;
  }
};

/// The program goes on without a log that cannot be opened, and the run fails at its end.
layer_share with_log(layer_share below, int place) {
  try {
    static_cast<void>(device_count());  // a row asks the library's driver about its stream
    layer_share logged = detail::logging_layer::make(below, log_name(place), {.stacks = true});
    append_line(logs_file, static_cast<detail::logging_layer&>(*logged).file().c_str());
    return logged;
  } catch (std::exception const& error) {
    append_line(errors_file, error.what());
    return below;
  }
}

}  // namespace

place_layers::place_layers(int place, bool counts_towards_limit)
    : top_{layer_share::make<caller_layer>(place)} {
  process const& settings = this_process();
  if (settings.limit && counts_towards_limit) {
    top_ = detail::limiting_layer::make(top_, *settings.limit);
    limiter_ = static_cast<detail::limiting_layer*>(top_.get());
  }
  if (settings.log) top_ = with_log(top_, place);
  if (settings.finds_leaks) {
    top_ = detail::make_tracking_layer(top_, {.stacks = true, .quiet = true});
    tracker_ = static_cast<detail::tracking_layer*>(top_.get());
  }
}

void* place_layers::allocate(stream_ref stream, std::size_t bytes, std::size_t alignment,
                             real_call call) const {
  pending_scope const scope{call};
  return top_->allocate(stream, bytes, alignment);
}

void place_layers::deallocate(stream_ref stream, void* block, std::size_t bytes,
                              std::size_t alignment, real_call call) const noexcept {
  pending_scope const scope{call};
  top_->deallocate(stream, block, bytes, alignment);
}

void* place_layers::grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                         std::size_t alignment, real_call call) const {
  pending_scope const scope{call};
  return top_->grow(stream, block, bytes, new_bytes, alignment);
}

std::size_t place_layers::limited_bytes() const {
  return limiter_ != nullptr ? limiter_->used() : 0;
}

std::vector<tracked_allocation> place_layers::outstanding() const {
  return tracker_ != nullptr ? tracker_->outstanding() : std::vector<tracked_allocation>{};
}

}  // namespace millpond::run
