// For libraries whose hook frees by address alone: RMM, cuda.core and Warp.

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/stream.hpp"
#include "bindings/unordered_free.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/driver/device.hpp>

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace millpond::python {
namespace {

/// Allocates from whichever resource is installed for a device, and gives each block back to the
/// one that it came from, which lives until then. Like `cudaFree`, a free needs only the address.
class installed_resource final : public detail::layer {
 public:
  explicit installed_resource(int device) noexcept : layer{device, memory_access::device} {}

  /// Zero bytes give null.
  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes,
                               std::size_t alignment) override {
    alignment = std::max(alignment, default_alignment);
    origin from{.source = detail::layer_share::brief(*per_device_resource(device()).share()),
                .bytes = bytes,
                .alignment = alignment,
                .thread = stream.is_per_thread() ? detail::thread_serial() : 0};
    void* const block = from.calls().allocate(stream, bytes, alignment);
    if (block == nullptr) return nullptr;
    try {
      shard& own = shard_of(block);
      std::scoped_lock const lock{own.mutex};
      own.live[block] = std::move(from);
    } catch (...) {
      from.free(stream, block);
      throw;
    }
    return block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) noexcept override {
    with_origin(block, [&](origin const& from) {
      // Python drops a buffer on any thread, and a per-thread stream is a blocking one.
      bool const changed_threads =
          stream.is_per_thread() && from.thread != 0 && from.thread != detail::thread_serial();
      // In RMM's and CUDA's pools, a free on the legacy stream orders the blocking streams.
      if (changed_threads || stream.is_legacy()) {
        free_behind_blocking_streams(from, stream, block);
      } else {
        from.free(stream, block);
      }
    });
  }

  /// For a block that any blocking stream may still be using. `stream` can reuse it at once.
  void deallocate_behind_blocking_streams(stream_ref stream, void* block) noexcept {
    with_origin(block,
                [&](origin const& from) { free_behind_blocking_streams(from, stream, block); });
  }

  [[nodiscard]] std::string name() const override { return {}; }

 private:
  struct origin {
    detail::layer_share source;
    std::size_t bytes = 0;
    std::size_t alignment = 0;
    std::uint64_t thread = 0;  ///< Whose per-thread stream it was allocated on, or zero.

    [[nodiscard]] resource_ref calls() const noexcept { return resource_ref{*source}; }
    void free(stream_ref stream, void* block) const noexcept {
      calls().deallocate(stream, block, bytes, alignment);
    }
  };

  struct alignas(detail::cache_line) shard {
    std::mutex mutex;
    absl::flat_hash_map<void*, origin> live;
  };

  static constexpr int shard_bits = 6;

  /// Fibonacci hashing, since an address ends in any number of zeros.
  [[nodiscard]] shard& shard_of(void* block) noexcept {
    return shards_[address_of(block) * 0x9e3779b97f4a7c15 >> (64 - shard_bits)];
  }

  /// Forgets the block, and calls `free(origin)` with no lock held.
  template <class Free>
  void with_origin(void* block, Free free) noexcept {
    if (block == nullptr) return;
    detail::attempt({.report = "freeing a block"}, [&] {
      shard& own = shard_of(block);
      std::unique_lock lock{own.mutex};
      auto const found = own.live.extract(block);
      lock.unlock();
      if (found.empty()) {
        throw std::invalid_argument{"it was freed already, or did not come from millpond"};
      }
      free(found.mapped());
    });
  }

  void free_behind_blocking_streams(origin const& from, stream_ref stream, void* block) const {
    bool follows = false;
    detail::attempt(
        [&] { follows = detail::work_queue{stream, device()}.follow_blocking_streams(); });
    if (follows) return from.free(stream, block);
    free_behind_all_work(device(), [&](stream_ref all) { from.free(all, block); });
  }

  std::array<shard, std::size_t{1} << shard_bits> shards_;
};

installed_resource& installed_resource_of(int device) {
  if (device < 0 || device >= without_gil(device_count)) {
    throw std::invalid_argument{"there is no device " + std::to_string(device)};
  }
  // Never freed: a block may outlive every module. The GIL guards it.
  static auto& by_device = *new std::map<int, installed_resource>;
  return by_device.try_emplace(device, device).first->second;
}

}  // namespace

void bind_installed_resource(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<installed_resource>(module, "InstalledResource")
      .def_static("of", &installed_resource_of, "device"_a, nb::rv_policy::reference)
      .def_prop_ro(
          "address",
          [](installed_resource& self) { return address_of(static_cast<detail::layer*>(&self)); },
          "Of its `detail::layer`, for a native plug-in.")
      .def(
          "allocate",
          [](installed_resource& self, std::size_t size, stream_like const& stream) {
            stream_ref const on = stream_in(stream);
            released_gil const released;
            return address_of(self.allocate(on, size, default_alignment));
          },
          "size"_a, "stream"_a.none())
      .def(
          "deallocate",
          [](installed_resource& self, std::uintptr_t block, stream_like const& stream) {
            stream_ref const on = stream_in(stream);
            released_gil const released;
            self.deallocate(on, pointer_to(block), 0, 0);
          },
          "ptr"_a, "stream"_a.none())
      .def(
          "deallocate_behind_blocking_streams",
          [](installed_resource& self, std::uintptr_t block, stream_like const& stream) {
            stream_ref const on = stream_in(stream);
            released_gil const released;
            self.deallocate_behind_blocking_streams(on, pointer_to(block));
          },
          "ptr"_a, "stream"_a);
}

}  // namespace millpond::python
