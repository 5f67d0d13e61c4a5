#pragma once

#include "core/address.hpp"
#include "core/non_copyable.hpp"

#include <millpond/core/stream_ref.hpp>
#include <millpond/driver/device.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace millpond::detail {

using event_handle = struct driver_event*;
/// Physical memory with no address of its own.
using page_handle = std::uint64_t;
/// Unique in the process, and rising. The streams forked into a capture share its id.
using capture_id = std::uint64_t;

/// Counts a device's resets. One destroys its streams and kernels, and its plain, managed and
/// pinned memory. Pages, addresses and the driver's pools outlast it.
using context_generation = std::uint32_t;

struct device_properties {
  std::string name;
  std::size_t total_memory = 0;
  std::size_t page_granularity = 0;  ///< Zero if the device has no virtual memory.
  unsigned offered_page_flags = 0;   ///< It may yet refuse some: see `page_flags`.
  /// It shares the host's memory, and can give more than it calls free: the page cache makes way.
  bool is_integrated = false;
};

/// A handle, with the device whose stream it is. The device settles what a default stream means.
struct device_stream {
  int device;
  cudaStream_t handle;
};

enum class capture_status : std::uint8_t {
  none,
  active,
  invalidated,  ///< Still capturing, but it will end with an error.
  blocked,      ///< The legacy stream while a blocking stream captures: any use would end that.
};

struct capture_info {
  capture_status status = capture_status::none;
  capture_id id = 0;  ///< Set when active.
};

/// What the pools need of CUDA. Every call is thread-safe, works whichever device is current and on
/// a thread that has never used CUDA, leaves the current device and the runtime's last error as
/// they were, and disturbs no capture unless it says so. A failure throws `cuda_error`.
class driver : non_copyable {
 public:
  virtual ~driver() = default;

  // Devices. A number that names no device is an `std::invalid_argument`.

  [[nodiscard]] virtual int device_count() noexcept = 0;
  /// The calling thread's: 0 until it sets one. On hot paths.
  [[nodiscard]] virtual int current_device() = 0;
  virtual void set_current_device(int device) = 0;
  /// Gives the calling thread device 0's primary context if it has none, as `cudaMalloc` does.
  virtual void bind_context() = 0;
  /// Waits on the host for all work so far, that of destroyed streams and of graphs too. It needs
  /// no memory and leaves every capture whole, but other threads' launches wait meanwhile.
  virtual void wait_for_device(int device) = 0;
  [[nodiscard]] virtual device_properties const& properties(int device) = 0;
  [[nodiscard]] virtual std::size_t free_memory(int device) = 0;
  /// Whether anyone in the process has started the device's primary context. This does not.
  [[nodiscard]] virtual bool is_started(int device) = 0;
  /// Starts nothing on the device. Only resets that follow some other call on it are counted.
  [[nodiscard]] virtual context_generation generation_of(int device) noexcept = 0;

  // The two questions of the hot path. A default stream means the current device's.

  /// False only if the stream is surely not capturing. On true, ask `capture_of`.
  [[nodiscard]] virtual bool may_be_capturing(cudaStream_t stream) noexcept = 0;
  /// The id of a stream that is not a default one, below 2^62; zero if `may_be_capturing`.
  [[nodiscard]] virtual stream_id id_unless_capturing(cudaStream_t stream) noexcept = 0;

  // Streams.

  [[nodiscard]] virtual cudaStream_t create_stream(int device, bool blocking, int priority) = 0;
  /// Its pending work goes on, and its handle may be reused at once.
  virtual void destroy_stream(device_stream stream) = 0;
  /// Of a stream that is not a default one. It may be capturing; once that is invalidated, CUDA
  /// does not say, and this gives the current device. Throws for a context that fences cannot
  /// reach.
  [[nodiscard]] virtual int device_of(cudaStream_t stream) = 0;
  /// Throws if the calling thread's default streams are those of such a context.
  virtual void check_default_streams() = 0;
  /// These two invalidate the stream's capture. Unlike an event, they leave out legacy work.
  [[nodiscard]] virtual bool is_idle(device_stream stream) = 0;
  virtual void synchronize(device_stream stream) = 0;
  /// Whether a stream that is neither a default one nor capturing takes turns with the legacy
  /// stream.
  [[nodiscard]] virtual bool is_blocking(cudaStream_t stream) = 0;

  // Events, without timing. One is recorded only on its own device, but any stream may wait for it.
  // They outlast a reset, which ends the work that they stand for.

  [[nodiscard]] virtual event_handle create_event(int device) = 0;
  virtual void destroy_event(int device, event_handle event) = 0;
  /// On a capturing stream, the event may then only be waited for within that capture, recorded
  /// again or destroyed.
  virtual void record(event_handle event, device_stream stream) = 0;
  [[nodiscard]] virtual bool has_passed(int device, event_handle event) = 0;
  virtual void wait_on_host(int device, event_handle event) = 0;
  virtual void wait_on_stream(device_stream stream, event_handle event) = 0;

  // Graphs.

  [[nodiscard]] virtual capture_info capture_of(device_stream stream) = 0;
  /// Has `released(context)` called once no copy of the graph that `stream` is capturing can run
  /// any more: on any thread, which must not call the driver. If this throws, it is never called.
  virtual void on_graph_release(device_stream stream, void (*released)(void*), void* context) = 0;

  // Plain device memory, aligned to 256 bytes.

  /// Null if the device is full.
  [[nodiscard]] virtual void* allocate(int device, std::size_t bytes) = 0;
  /// The caller has waited for the work that uses the block. It may wait for the whole device.
  virtual void free(int device, void* block) = 0;

  // Virtual memory. Sizes and addresses are multiples of the page granularity.

  /// Empty if no addresses are left.
  [[nodiscard]] virtual std::optional<address> reserve_addresses(int device, std::size_t bytes,
                                                                 std::size_t alignment) = 0;
  /// A whole reservation, with nothing mapped in it.
  virtual void free_addresses(int device, address begin, std::size_t bytes) = 0;
  /// Empty if the device is full.
  [[nodiscard]] virtual std::optional<page_handle> create_page(int device, std::size_t bytes) = 0;
  /// Its memory is free once it is also unmapped everywhere.
  virtual void release_page(int device, page_handle page) = 0;
  /// Maps a whole page, which may be mapped elsewhere too. It is unusable until `grant_access`.
  /// Either can find the device full, and throws `out_of_memory`.
  virtual void map(int device, address at, std::size_t bytes, page_handle page) = 0;
  /// Opens a run of whole mappings to their device and to the peers that have access to it.
  virtual void grant_access(int device, address begin, std::size_t bytes) = 0;
  /// Unmaps one whole mapping, without waiting for the work that uses it.
  virtual void unmap(int device, address at, std::size_t bytes) = 0;
};

/// CUDA or the simulated device, as `MILLPOND_DEVICE` or `select_device` says: settled by the first
/// call that succeeds, and never destroyed. With no GPU, the error names that setting.
[[nodiscard]] driver& active_driver();

// A facet is a further interface on the terms of `driver`, such as `transfers`. Each kind of device
// specialises `facet` beside its implementation.
namespace cuda {
template <class Facet>
[[nodiscard]] Facet& facet();
}
namespace simulated {
template <class Facet>
[[nodiscard]] Facet& facet();
}

/// That facet of `active_driver()`.
template <class Facet>
[[nodiscard]] Facet& active() {
  return device_is_simulated() ? simulated::facet<Facet>() : cuda::facet<Facet>();
}

[[noreturn]] void throw_no_such_device(int device, int count);

/// Throws `std::invalid_argument` unless `device` is one of `count`.
inline void check_device_number(int device, int count) {
  if (device < 0 || device >= count) [[unlikely]] {
    throw_no_such_device(device, count);
  }
}

/// A mapping takes device memory for its page tables, so `map` and `grant_access` can find none.
[[noreturn]] void throw_no_room_to_map(std::size_t bytes);

}  // namespace millpond::detail
