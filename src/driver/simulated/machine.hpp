#pragma once

#include "driver/page_flags.hpp"
#include "driver/simulated/async_pools.hpp"
#include "driver/simulated/call_observer.hpp"
#include "driver/simulated/contents.hpp"
#include "driver/simulated/heap.hpp"
#include "driver/simulated/options.hpp"
#include "driver/simulated/streams.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

namespace millpond::detail::simulated {

/// How a device differs from an H100, beside its properties.
struct device_traits {
  unsigned refused_at_creation = 0;  ///< `page_flag`s, as are the next.
  unsigned refused_at_access = 0;
  std::size_t page_cache = 0;  ///< Bytes that can be allocated, but are not called free.
};

/// All the simulated devices of the process. Reach it through a `session`.
struct machine {
  explicit machine(options const& chosen);

  /// The state behind a handle. A dead one is a fault, and throws.
  [[nodiscard]] simulated_stream& stream(device_stream named);
  [[nodiscard]] simulated_stream& stream(cudaStream_t handle);
  [[nodiscard]] simulated_event& event(event_handle handle);

  [[nodiscard]] cudaStream_t create_stream(int device, bool blocking);
  void destroy_stream(cudaStream_t handle);
  void submit(device_stream on, work next) { streams.submit(stream(on), std::move(next)); }

  /// The host waits.
  void finish(clock const& pending);

  /// As `cudaDeviceReset`.
  void reset(int device);
  void fail_for_good(int device, error code);

  void free_block(void* block, memory_kind kind);
  /// Part of `free_block`. Returns the physical bytes that stood for the memory.
  [[nodiscard]] byte_range unregister(void* begin);
  /// Drops what is known of a page's bytes if it is gone.
  void forget_if_gone(page_handle page, std::size_t size);
  void check_device(int device) const;

  std::mutex mutex;
  std::vector<device_properties> properties;
  std::array<device_traits, max_devices> traits{};
  std::array<page_flags, max_devices> chosen_flags;
  std::vector<device_set> open_to;  ///< For each device: itself, and its peers that have access.
  device_set unmigrating_devices;   ///< Those without concurrent managed access.
  std::array<std::atomic<context_generation>, max_devices> generations{};
  /// For each device: the error that its calls give from now on, after a sticky one or at exit.
  std::array<std::optional<error>, max_devices> lasting_errors{};
  bool reaches_pageable = true;
  fault_list faults;
  schedule queue;
  physical_memory pages;
  address_space addresses{pages, queue, faults};
  heap blocks{pages, addresses, faults};
  contents bytes{addresses};
  executor runner{addresses, queue, faults};
  stream_set streams;
  handle_table<simulated_event> events;
  async_pools pools{*this};
  struct {
    std::size_t streams = 0;  ///< Not the default ones.
    std::size_t pages = 0;    ///< Handles not yet released.
    std::size_t mappings = 0;
  } live;
};

/// Makes the machine that each `session` reaches.
machine& start_machine(options const& chosen);

/// Null if the calling thread has not used its per-thread stream on a device. Takes no lock.
[[nodiscard]] simulated_stream* per_thread_stream(int device) noexcept;

/// Whether the calling thread is at the device's own work, whose host memory is not the library's.
[[nodiscard]] bool is_within_device() noexcept;

/// Holds the machine's lock. At its end, it reports the faults that were found and calls the
/// callbacks of the graphs that have gone.
class session {
 public:
  /// For what a program does beside the library's calls, and for a test's controls.
  session();
  /// For a call of the driver, which the `observer` may make fail. `call` is a literal.
  session(std::string_view call, int device, call_kind kind = call_kind::ordinary);
  /// For one that touches a stream.
  session(std::string_view call, device_stream stream, call_kind kind = call_kind::ordinary)
      : session{call, stream.device, kind} {
    note_stream_use(call, stream.handle);
  }
  ~session();

  machine* operator->() const noexcept { return &machine_; }
  machine& operator*() const noexcept { return machine_; }
  /// Whether a test wants this call to say "full".
  [[nodiscard]] bool is_refused() const noexcept { return refused_; }

 private:
  machine& machine_;
  std::unique_lock<std::mutex> lock_;
  bool refused_ = false;
};

}  // namespace millpond::detail::simulated
