#include "adaptors/recording_layer.hpp"

#include "driver/driver.hpp"

#include <millpond/core/attempt.hpp>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>

namespace millpond::detail {
namespace {

constinit std::atomic<std::uint64_t> last_serial{0};
thread_local constinit std::uint32_t cached_thread_id = 0;

std::uint32_t thread_id() noexcept {
  std::uint32_t& id = cached_thread_id;
  if (id == 0) [[unlikely]] {
    id = static_cast<std::uint32_t>(syscall(SYS_gettid));
  }
  return id;
}

logged_stream identify(stream_ref stream) noexcept {
  if (known_stream const* const known = stream.known())
    return {address_of(known->handle), known->id};
  address const handle = address_of(stream.get());
  if (stream.is_none()) return {0, logged_stream::synchronous};
  return {handle, stream.is_default() ? 0 : active_driver().id_unless_capturing(stream.get())};
}

}  // namespace

call_context context_of(adaptor_layer const& recorder) {
  std::uint64_t const serial = ++last_serial;
  if (serial == 1) pthread_atfork(nullptr, nullptr, [] { cached_thread_id = 0; });
  int const device = recorder.device();
  return {serial, device != any_device ? std::optional{device} : std::nullopt,
          recorder.upstream().describe()};
}

logged_call make_call(call_kind kind, stream_ref stream, void* block, std::size_t bytes,
                      std::size_t alignment, call_stack caller) noexcept {
  return {.stamp = stamp_now(),
          .pointer = address_of(block),
          .size = bytes,
          .stream = identify(stream),
          .label = current_label(),
          .call_stack = caller,
          .thread = thread_id(),
          .kind = kind,
          // A free's alignment has not been checked.
          .alignment_log2 = static_cast<std::uint8_t>(std::countr_zero(alignment | max_alignment))};
}

failure_details describe_failure(adaptor_layer const& recorder, shortage const& facts) noexcept {
  failure_details details{.facts = {facts.reserved, facts.cap, facts.device_free}};
  // If this fails too, the row has the facts so far, and the first error is the one thrown.
  attempt([&] {
    details.stack = recorder.upstream().describe();
    if (std::size_t const reserved = recorder.upstream().usage().reserved; reserved != 0) {
      details.facts.reserved = reserved;
    }
    if (recorder.device() != any_device && provides(memory_access::device, recorder.access())) {
      driver& cuda = active_driver();
      details.facts.device_total = cuda.properties(recorder.device()).total_memory;
      // Only if need be, since it starts the device's primary context.
      if (!facts.device_free) details.facts.device_free = cuda.free_memory(recorder.device());
    }
  });
  return details;
}

}  // namespace millpond::detail
