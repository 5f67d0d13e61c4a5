#pragma once

#include "core/address.hpp"
#include "driver/driver.hpp"
#include "driver/simulated/range_map.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <optional>
#include <vector>

namespace millpond::detail::simulated {

/// An H100's.
inline constexpr std::size_t page_granularity = std::size_t{2} << 20U;

/// The pages of every device and of pinned host memory, as ranges of one sparse file. A page's
/// handle is its offset there, and no offset is used twice.
class physical_memory {
 public:
  /// The owner of pages that count against no device.
  static constexpr int host = -1;

  struct page {
    int owner;
    std::size_t bytes;
    int references;  ///< One for the handle, and one for each mapping.
    bool has_handle;
    int file;
    std::uint64_t offset;
    bool was_mapped = false;
    unsigned flags = 0;  ///< `page_flag`s.
  };

  physical_memory(int devices, std::size_t bytes_each);

  [[nodiscard]] std::size_t capacity(int owner) const { return budgets_[owner + 1].capacity; }
  [[nodiscard]] std::size_t used(int owner) const { return budgets_[owner + 1].used; }
  [[nodiscard]] std::size_t available(int owner) const;
  void set_capacity(int owner, std::size_t bytes) { budgets_[owner + 1].capacity = bytes; }

  /// Empty if the owner is full.
  [[nodiscard]] std::optional<page_handle> create(int owner, std::size_t bytes);
  /// A page of another process, which counts against no one here.
  [[nodiscard]] page_handle adopt(int device, std::size_t bytes, int file, std::uint64_t offset);
  [[nodiscard]] bool is_adopted(page const& any) const noexcept { return any.file != file_; }
  /// Null if it is gone.
  [[nodiscard]] page* find(page_handle handle);
  /// Drops a reference, and frees the page with the last.
  void release(page_handle handle);
  /// Puts the page at addresses that the caller has reserved, and adds a reference.
  void map(page_handle handle, address at);
  /// How often a page has been mapped again.
  [[nodiscard]] std::size_t moves() const noexcept { return moves_; }

 private:
  struct budget {
    std::size_t capacity;
    std::size_t used = 0;
  };

  int file_;
  std::size_t moves_ = 0;
  page_handle next_offset_ = page_granularity;
  std::vector<budget> budgets_;
  absl::flat_hash_map<page_handle, page> pages_;
};

[[nodiscard]] int duplicate_file(int file);

/// Addresses that nothing else in the process will take, and that fault when touched.
[[nodiscard]] std::optional<address> reserve_host_addresses(std::size_t bytes,
                                                            std::size_t alignment);
/// Makes mapped addresses merely reserved again.
void seal_host_addresses(address begin, std::size_t bytes);
void free_host_addresses(address begin, std::size_t bytes);
/// Whether the process has anything at an address.
[[nodiscard]] bool host_has_address(address at);

}  // namespace millpond::detail::simulated
