#pragma once

#include "driver/driver.hpp"
#include "pools/engine/address_space.hpp"
#include "pools/engine/site_claim.hpp"
#include "pools/engine/slow_call.hpp"

#include <cstddef>
#include <vector>

namespace millpond::detail {

/// The pages gathered for one site: new ones, and idle ones from elsewhere. Unless committed, all
/// is undone: the mappings, the new pages, and the taking of the idle ones.
class page_haul {
 public:
  page_haul(slow_call& call, address_space& space, unsigned zone, std::size_t needed);
  page_haul(page_haul const&) = delete;
  page_haul& operator=(page_haul const&) = delete;
  ~page_haul();

  [[nodiscard]] std::size_t lacking() const noexcept { return needed_ - pages_.size(); }
  [[nodiscard]] std::size_t created() const noexcept { return created_.size(); }
  [[nodiscard]] std::size_t moved() const noexcept { return pages_.size() - created_.size(); }
  /// Whether some page may still be in use by earlier work on the caller's stream.
  [[nodiscard]] bool is_behind_stream() const noexcept { return is_behind_stream_; }

  /// Each of these adds what it can of what is lacking, up to `most` pages.
  void create(std::size_t most);
  void take_idle(std::size_t most);

  /// Maps the site's holes. The pages of `carried`, if any, go at `carried_to`, beyond the count.
  void map(site_claim const& claim, page_span const* carried = nullptr, address carried_to = 0);
  /// After `map`. Returns the retirement of the old addresses, which is behind `last_use`.
  address_space::retirement& commit(fence last_use);

 private:
  void take_idle_from(free_ranges& set, std::size_t& most);

  slow_call* call_;
  address_space* space_;
  unsigned zone_;
  std::size_t page_size_;
  std::size_t needed_;
  bool is_behind_stream_ = false;
  std::vector<page_handle> pages_;
  std::vector<page_handle> created_;
  std::vector<site_claim::piece> donors_;
  address_space::page_table mapped_;
};

}  // namespace millpond::detail
