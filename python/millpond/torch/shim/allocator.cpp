// What millpond.torch calls. It compiles this file against the installed PyTorch. It is the only
// source file, as c10's headers take seconds to read.

#include "allocator.hpp"

#include <pthread.h>

#include <bit>
#include <chrono>
#include <cstdint>
#include <vector>

namespace millpond::torch_shim {
namespace {

allocator* installed = nullptr;  // never destroyed, as tensors are freed until the process ends

/// A `snapshot_row` as `_snapshot.py` unpacks it.
using packed_row = std::array<std::uint64_t, 12>;

packed_row pack(snapshot_row const& row) {
  auto const number = [](auto value) { return std::bit_cast<std::uint64_t>(value); };
  auto const text = [&](shared_text const& held) { return held ? number(held->c_str()) : 0; };
  auto const time = duration_cast<std::chrono::microseconds>(row.time.time_since_epoch());
  return {static_cast<std::uint64_t>(row.kind),
          static_cast<std::uint8_t>(row.device),
          number(row.address),
          row.size,
          row.requested,
          number(row.stream),
          row.pool.first,
          row.pool.second,
          number(row.stack),
          number(time.count()),
          text(row.user_metadata),
          text(row.compile_context)};
}

}  // namespace

void delete_block(void* data) noexcept {
  detail::attempt({.report = "freeing a tensor"}, [&] { installed->raw_delete(data); });
}

#pragma GCC visibility push(default)

/// Returns false, and changes nothing, if PyTorch has started to use another allocator.
extern "C" bool millpond_torch_install(bool shares_between_streams) {
  torch_api::CUDAAllocator* const before = torch_api::get();
  if (before != installed) {
    if (before->initialized()) return false;
    installed = new allocator{*before};
    pthread_atfork(nullptr, nullptr, [] { installed->note_fork(); });
    torch_api::allocator = installed;
    c10::SetAllocator(c10::kCUDA, installed);
  }
  installed->share_between_streams(shares_between_streams);
  return true;
}

extern "C" void millpond_torch_choose_frames(bool native_too) {
  installed->choose_frames(native_too ? call_stack::frames_of::both
                                      : call_stack::frames_of::interpreter);
}

/// Calls `take` once, or reports why it cannot. The texts in the rows last until that returns.
extern "C" void millpond_torch_snapshot(bool with_history,
                                        void (*take)(void const* rows, std::size_t bytes)) {
  detail::attempt({.report = "taking a snapshot"}, [&] {
    std::vector<snapshot_row> const rows = installed->snapshot_rows(with_history);
    std::vector<packed_row> packed(rows.size());
    std::ranges::transform(rows, packed.begin(), pack);
    take(packed.data(), packed.size() * sizeof(packed_row));
  });
}

/// Calls `take` on each frame of a row's stack, innermost first.
extern "C" void millpond_torch_frames(std::uint64_t stack,
                                      void (*take)(char const* name, char const* file, int line)) {
  detail::attempt({.report = "naming a stack's frames"}, [&] {
    for (stack_frame const& each : std::bit_cast<call_stack>(stack).frames()) {
      take(each.function.c_str(), (each.file.empty() ? each.module : each.file).c_str(), each.line);
    }
  });
}

#pragma GCC visibility pop

}  // namespace millpond::torch_shim
