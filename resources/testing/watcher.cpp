
#include "core/immortal.hpp"
#include "diagnostics/allocation_notes.hpp"
#include "testing/ledger.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/testing/leak_check.hpp>

#include <absl/cleanup/cleanup.h>

#include <utility>

namespace millpond::detail {
namespace {

/// Set within a watched call. What a user's resource then takes from its upstream is its own, and
/// not the program's to free.
thread_local constinit bool within_call = false;

template <class Call>
void* unwatched(Call call) {
  absl::Cleanup const leave = [outer = std::exchange(within_call, true)] { within_call = outer; };
  return call();
}

class watcher final : public call_watcher {
 public:
  void* allocate(layer& stack, stream_ref stream, std::size_t bytes,
                 std::size_t alignment) override {
    void* const block = unwatched([&] { return stack.allocate(stream, bytes, alignment); });
    absl::Cleanup undo = [&] { deallocate(stack, stream, block, bytes, alignment); };
    enter(stream, block, bytes);
    std::move(undo).Cancel();
    return block;
  }

  // A block that the ledger lacks may be older than the check, so the stack validates the free.
  void deallocate(layer& stack, stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    ledger_.take(block, bytes);
    stack.deallocate(stream, block, bytes, alignment);
  }

  void* grow(layer& stack, stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    absl::Cleanup put_back = [this, known = ledger_.take(block, bytes)] {
      if (known) attempt([&] { ledger_.add(*known); });
    };
    void* const grown =
        unwatched([&] { return stack.grow(stream, block, bytes, new_bytes, alignment); });
    if (grown == nullptr) return nullptr;
    std::move(put_back).Cancel();
    attempt([&] { enter(stream, grown, new_bytes); });  // the old block is gone
    return grown;
  }

 private:
  void enter(stream_ref stream, void* block, std::size_t bytes) {
    if (!within_call) ledger_.add({note_call(stream, block, bytes, true)});
  }

  ledger& ledger_ = immortal<ledger>();
};

}  // namespace

call_watcher& ledger_watcher() { return immortal<watcher>(); }

}  // namespace millpond::detail
