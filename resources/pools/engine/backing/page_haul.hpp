#pragma once

#include "driver/driver.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/site_claim.hpp"
#include "pools/engine/slow_call.hpp"

#include <cstddef>
#include <vector>

namespace millpond::detail {

/// The pages gathered for one site: new ones, and idle ones from elsewhere. Unless committed, all
/// is undone: the mappings, the new pages, and the taking of the idle ones.
class page_haul {
 public:
  /// Its job is to fill the holes of `claim`.
  page_haul(slow_call& call, address_space& space, site_claim const& claim);
  page_haul(page_haul const&) = delete;
  page_haul& operator=(page_haul const&) = delete;
  ~page_haul();

  /// In bytes.
  [[nodiscard]] std::size_t lacking() const noexcept { return lacking_; }
  /// These two count pages.
  [[nodiscard]] std::size_t created() const noexcept { return created_.size(); }
  [[nodiscard]] std::size_t moved() const noexcept { return donors_.size(); }
  /// Whether some page may still be in use by earlier work on the caller's stream.
  [[nodiscard]] bool is_behind_stream() const noexcept { return is_behind_stream_; }

  /// Before all else: a live block's pages go `shift` further on.
  void carry(address_space::page_run pages, address shift);
  /// Makes pages of up to `largest` bytes, and up to `most_bytes` in all.
  void create(std::size_t most_bytes, std::size_t largest);
  /// Takes those idle pages of a zone that fit, until only `left` bytes are lacking or it has
  /// `most_pages`.
  void take_idle(unsigned zone, std::size_t most_pages, std::size_t left);

  /// Nothing is lacking.
  void map();
  /// After `map`. Returns the retirement of the old addresses, which is behind `last_use`.
  address_space::retirement& commit(fence last_use);

 private:
  void take_idle_from(free_ranges& set, unsigned zone, std::size_t most_pages, std::size_t left);
  /// Puts a page at the start of `gap`.
  void place(byte_range& gap, address_space::mapping page);

  slow_call* call_;
  address_space* space_;
  site_claim const* claim_;
  bool is_behind_stream_ = false;
  std::vector<byte_range> gaps_;
  std::size_t lacking_ = 0;
  std::size_t created_bytes_ = 0;
  std::vector<page_handle> created_;
  std::vector<site_claim::piece> donors_;
  address_space::page_table placed_;
  address_space::page_table mapped_;
};

}  // namespace millpond::detail
