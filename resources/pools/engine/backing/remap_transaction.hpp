#pragma once

#include "driver/driver.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/policy.hpp"
#include "pools/engine/range_transaction.hpp"
#include "pools/engine/requester.hpp"

#include <cstddef>
#include <vector>

namespace millpond::detail {

/// The pages gathered for one placement: new ones, and idle ones from elsewhere. Unless committed,
/// all is undone: the mappings, the new pages, and the taking of the idle ones.
class remap_transaction : non_copyable {
 public:
  /// Its job is to fill the holes of `ranges`.
  remap_transaction(requester& call, address_space& space, range_transaction& ranges);
  ~remap_transaction();

  /// In bytes.
  [[nodiscard]] std::size_t lacking() const noexcept { return lacking_; }
  /// These two count pages.
  [[nodiscard]] std::size_t created() const noexcept { return created_.size(); }
  [[nodiscard]] std::size_t moved() const noexcept { return donors_.size(); }
  /// Whether an idle page has been too large for the gaps.
  [[nodiscard]] bool passed_over_a_page() const noexcept { return passed_over_a_page_; }
  /// Whether some page may still be in use by earlier work on the caller's stream.
  [[nodiscard]] bool is_behind_stream() const noexcept { return is_behind_stream_; }

  /// Before all else: a live block's pages go `shift` further on.
  void carry(address_space::page_run pages, address shift) MILLPOND_HEAP_LOCKED;
  /// Makes pages, of up to `most_bytes` in all.
  void create(std::size_t most_bytes, page_sizes const& sizes) MILLPOND_HEAP_LOCKED;
  /// Takes idle pages of a zone, until only `left` bytes are lacking or it has `most_pages`.
  void take_idle(unsigned zone, std::size_t most_pages, std::size_t left) MILLPOND_HEAP_LOCKED;

  /// Nothing is lacking.
  void map();
  /// After `map`. The old addresses retire behind `last_use`, with `carried` if it is not null.
  void commit(fence last_use, range* carried = nullptr) noexcept MILLPOND_HEAP_LOCKED;

 private:
  void take_idle_from(free_ranges& set, unsigned zone, std::size_t most_pages,
                      std::size_t left) MILLPOND_HEAP_LOCKED;
  /// The largest page that can go in `gap`. The last page of all may reach past the block.
  [[nodiscard]] std::size_t room_in(byte_range const& gap) const noexcept;
  /// Puts a page at the start of `gap`.
  void place(byte_range& gap, address_space::mapping page) MILLPOND_HEAP_LOCKED;

  requester* call_;
  address_space* space_;
  range_transaction* ranges_;
  address_space::retirement old_addresses_ = deferred_frees<range_list>::make_ticket();
  bool is_behind_stream_ = false;
  bool passed_over_a_page_ = false;
  std::vector<byte_range> gaps_;
  std::size_t lacking_ = 0;
  std::size_t created_bytes_ = 0;
  std::vector<page_handle> created_;
  std::vector<range_transaction::piece> donors_;
  address_space::page_table placed_;
  address_space::page_table mapped_;
};

}  // namespace millpond::detail
