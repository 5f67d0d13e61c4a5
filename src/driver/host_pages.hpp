#pragma once

#include "core/address.hpp"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

// What pinning needs of the operating system.
namespace millpond::detail {

/// Private memory with the `PROT_` flags given, which takes no room until it is touched. Empty if
/// no addresses are left.
[[nodiscard]] std::optional<address> map_host_addresses(std::size_t bytes, std::size_t alignment,
                                                        int protection) noexcept;

/// What the child of a fork has of pinned memory. It cannot have a copy: a fork would make that at
/// once, or on an older kernel leave the device with the child's pages.
enum class on_fork : std::uint8_t {
  shared,  ///< The same pages, as with `cudaHostAlloc`.
  absent,  ///< Nothing. Such memory gets huge pages on older kernels too.
};

/// For addresses that `map_host_addresses` has just made writable. False if the system refuses.
[[nodiscard]] bool set_fork_behaviour(byte_range fresh, on_fork behaviour) noexcept;

/// What the process can still take without being killed for it: the least that the machine and each
/// of its control groups have left, counting the page cache as free. `root` has /proc and /sys.
[[nodiscard]] std::size_t available_host_memory(std::filesystem::path const& root = "/");

/// Gives new addresses their pages, huge ones where it can, from several threads. They come from
/// that NUMA node if there is one and it has room, unless the thread has a policy of its own.
void populate_host_pages(byte_range fresh, on_fork behaviour, int numa_node);

}  // namespace millpond::detail
