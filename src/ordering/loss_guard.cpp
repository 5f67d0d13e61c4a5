// After a device reset or a fork, every call of a program passes through here. Until then none
// does, so the hot path pays nothing for either.

#include "core/call_watchers.hpp"
#include "core/forks.hpp"
#include "core/format.hpp"
#include "core/immortal.hpp"
#include "driver/resets.hpp"
#include "ordering/reset_sensitive_layer.hpp"
#include "ordering/stream_state.hpp"

#include <millpond/core/errors.hpp>

namespace millpond::detail {
namespace {

class loss_guard final : public call_watcher {
 public:
  void* allocate(layer& stack, stream_ref stream, std::size_t bytes,
                 std::size_t alignment) override {
    check(stack, stream);
    return next().allocate(stack, stream, bytes, alignment);
  }

  void deallocate(layer& stack, stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    if (is_parents(stack)) return;
    next().deallocate(stack, stream_state::none_if_lost(stream), block, bytes, alignment);
  }

  void* grow(layer& stack, stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    check(stack, stream);
    return next().grow(stack, stream, block, bytes, new_bytes, alignment);
  }

 private:
  static call_watcher& next() noexcept { return watcher_behind(watcher_place::loss_guard); }

  static void check(layer& stack, stream_ref stream) {
    if (layer const* const lost = reset_sensitive_layer::find_lost(usable_here(stack))) {
      throw cuda_error{lost_in_reset_code,
                       formatted("\"%s\" lost its memory in a reset of device %d: make a new one",
                                 lost->describe(), lost->device())};
    }
    stream_state::refuse_if_lost(stream);
  }
};

[[gnu::constructor]] void listen_for_loss() {
  static_cast<void>(immortal<loss_guard>());
  on_device_loss(
      []() noexcept { set_call_watcher(watcher_place::loss_guard, &immortal<loss_guard>()); });
}

}  // namespace
}  // namespace millpond::detail
