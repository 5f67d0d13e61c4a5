#pragma once

#include "core/address.hpp"

#include <cstddef>
#include <filesystem>
#include <optional>

// What pinning needs of the operating system.
namespace millpond::detail {

/// Private memory with the `PROT_` flags given, which takes no room until it is touched. Empty if
/// no addresses are left.
[[nodiscard]] std::optional<address> map_host_addresses(std::size_t bytes, std::size_t alignment,
                                                        int protection) noexcept;

/// What the process can still take without being killed for it: the least that the machine and each
/// of its control groups have left, counting the page cache as free. `root` has /proc and /sys.
[[nodiscard]] std::size_t available_host_memory(std::filesystem::path const& root = "/");

/// Gives new addresses their pages, from several threads. They come from that NUMA node if there is
/// one and it has room, unless the thread has a memory policy of its own.
void populate_host_pages(byte_range fresh, int numa_node);

}  // namespace millpond::detail
