#include "testing/watcher.hpp"

#include "config/stack_watcher.hpp"
#include "core/immortal.hpp"
#include "core/reporting.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "testing/ledger.hpp"

#include <millpond/core/adaptor_layer.hpp>

#include <absl/cleanup/cleanup.h>

#include <mutex>
#include <utility>

namespace millpond::detail {
namespace {

/// Set within a watched call. A stack built over a watched one asks it for blocks of its own, which
/// are not the program's to free.
thread_local constinit bool within_watcher = false;

template <class Call>
void* unwatched(Call call) {
  absl::Cleanup const leave = [outer = std::exchange(within_watcher, true)] {
    within_watcher = outer;
  };
  return call();
}

/// Has no name and its upstream's identity, so that a test runs the same with it and without.
class watcher final : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    if (!is_watching()) return upstream().allocate(stream, bytes, alignment);
    void* const block = unwatched([&] { return upstream().allocate(stream, bytes, alignment); });
    absl::Cleanup undo = [&] { deallocate(stream, block, bytes, alignment); };
    enter(stream, block, bytes);
    std::move(undo).Cancel();
    return block;
  }

  // A block that the ledger lacks may be from before the check: the stack is its judge.
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    auto const known = take(block, bytes);
    if (!known || known->allocation.bytes == bytes) {
      upstream().deallocate(stream, block, bytes, alignment);
      return;
    }
    report_if_throws("reporting a bad free", [&] {
      report_ignored_free(
          describe_wrong_size_free(known->allocation, note_call(stream, block, bytes, true)));
    });
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    auto const known = take(block, bytes);
    if (known && known->allocation.bytes != bytes) return nullptr;
    absl::Cleanup put_back = [&] {
      if (known) ledger_.add({identity(), block}, *known);
    };
    void* const grown =
        unwatched([&] { return upstream().grow(stream, block, bytes, new_bytes, alignment); });
    if (grown == nullptr) return nullptr;
    std::move(put_back).Cancel();
    if (is_watching()) enter(stream, grown, new_bytes);
    return grown;
  }

  [[nodiscard]] std::string name() const override { return {}; }
  [[nodiscard]] void const* identity() const noexcept override { return upstream().identity(); }

 private:
  [[nodiscard]] bool is_watching() const noexcept { return ledger_.is_open() && !within_watcher; }

  void enter(stream_ref stream, void* block, std::size_t bytes) {
    ledger_.add({identity(), block}, {note_call(stream, block, bytes, true)});
  }

  std::optional<ledger::entry> take(void* block, std::size_t bytes) {
    if (!ledger_.is_open()) return std::nullopt;
    return ledger_.take({identity(), block}, bytes);
  }

  ledger& ledger_ = immortal<ledger>();
};

}  // namespace

void watch_device_resources() {
  static std::once_flag once;
  std::call_once(once, watch_installed_stacks, [](layer_share stack, int /*device*/) {
    return layer_share::make<watcher>(std::move(stack));
  });
}

}  // namespace millpond::detail
