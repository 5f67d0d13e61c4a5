#pragma once

#include "core/address.hpp"

#include <millpond/core/units.hpp>

#include <algorithm>
#include <map>
#include <mutex>

namespace millpond::test {

/// Counts the pages that live blocks touch. A pool promises to serve any request that this admits.
class page_budget {
 public:
  explicit page_budget(std::size_t cap) : cap_{cap} {}

  /// Sets aside the most pages that a block could touch, if they fit under the cap.
  [[nodiscard]] bool admit(std::size_t bytes) {
    std::scoped_lock const lock{mutex_};
    if (charged_ + most_for(bytes) > cap_) return false;
    charged_ += most_for(bytes);
    return true;
  }
  void cancel(std::size_t bytes) {
    std::scoped_lock const lock{mutex_};
    charged_ -= most_for(bytes);
  }
  /// An admitted block now counts for the pages that it does touch.
  void place(void* block, std::size_t bytes) {
    std::scoped_lock const lock{mutex_};
    charged_ -= most_for(bytes);
    for_each_page(block, bytes, [&](detail::address page) {
      if (blocks_on_[page]++ == 0) charged_ += page_for(bytes);
    });
  }
  void remove(void* block, std::size_t bytes) {
    std::scoped_lock const lock{mutex_};
    for_each_page(block, bytes, [&](detail::address page) {
      if (--blocks_on_[page] != 0) return;
      blocks_on_.erase(page);
      charged_ -= page_for(bytes);
    });
  }

 private:
  [[nodiscard]] std::size_t page_for(std::size_t bytes) const {
    return bytes < 1_MiB ? 2_MiB : std::max<std::size_t>(2_MiB, cap_ / 512);
  }
  [[nodiscard]] std::size_t most_for(std::size_t bytes) const {
    return align_up(bytes, page_for(bytes)) + page_for(bytes);
  }
  template <class Visit>
  void for_each_page(void* block, std::size_t bytes, Visit visit) const {
    detail::address const begin = detail::address_of(block);
    std::size_t const page = page_for(bytes);
    for (detail::address at = align_down(begin, page); at < begin + bytes; at += page) visit(at);
  }

  std::size_t cap_;
  std::mutex mutex_;
  std::map<detail::address, std::size_t> blocks_on_;
  std::size_t charged_ = 0;
};

}  // namespace millpond::test
