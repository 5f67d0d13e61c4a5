#pragma once

#include "adaptors/credit.hpp"
#include "core/thread_shards.hpp"

#include <algorithm>
#include <cstdint>

namespace millpond::detail {

/// Bytes in use under a limit: exact, yet threads share nothing while there is room.
class budget {
 public:
  struct figures {
    std::int64_t limit;
    std::int64_t used;
  };

  [[nodiscard]] bool try_spend(std::int64_t bytes) noexcept {
    return shards_.with_own([&](shard& own) {
      bool const enough = debt_ == 0 && own.credit >= bytes;
      if (enough) own.credit -= bytes;
      return enough;
    }) || shards_.with_all([&](shard& own, auto all) {
      debt_ = spend_pooled_credit(own, all, debt_, credit_of);
      std::int64_t const missing = spend_pooled_credit(own, all, bytes, credit_of);
      if (missing != 0) own.credit += bytes - missing;
      return missing == 0;
    });
  }

  void refund(std::int64_t bytes) noexcept {
    shards_.with_own([&](shard& own) { own.credit += bytes; });
  }

  /// Returns what was in use at that instant.
  std::int64_t set_limit(std::int64_t limit) noexcept {
    return shards_.with_all([&](shard& own, auto all) {
      std::int64_t const used = used_within(all);
      for (shard* const one : all) one->credit = 0;
      limit_ = limit;
      own.credit = std::max<std::int64_t>(limit - used, 0);
      debt_ = std::max<std::int64_t>(used - limit, 0);
      return used;
    });
  }

  [[nodiscard]] figures read() noexcept {
    return shards_.with_all(
        [&](shard& /*own*/, auto all) { return figures{limit_, used_within(all)}; });
  }

 private:
  struct shard {
    std::int64_t credit = 0;
  };

  static std::int64_t& credit_of(shard& one) noexcept { return one.credit; }

  /// Not below zero, though a block may be freed here that was allocated further down the stack.
  [[nodiscard]] std::int64_t used_within(std::span<shard* const> all) const noexcept {
    std::int64_t used = limit_ + debt_;
    for (shard const* const one : all) used -= one->credit;
    return std::max<std::int64_t>(used, 0);
  }

  thread_shards<shard> shards_;
  std::int64_t limit_ = 0;
  std::int64_t debt_ = 0;  // what a lowered limit still has to take from credit
};

}  // namespace millpond::detail
