#pragma once

#include "core/non_copyable.hpp"
#include "core/spin_lock.hpp"

#include <millpond/core/share_count.hpp>

#include <array>
#include <cstddef>
#include <mutex>
#include <span>

namespace millpond::detail {

/// A `Shard` for each thread slot, each on cache lines of its own. A thread works on its own shard
/// without slowing the others, and occasionally locks them all to read or change the whole. State
/// that is written only within `with_all` may be read within `with_own`.
template <class Shard>
class thread_shards {
 public:
  /// Returns `work(own)`.
  template <class Work>
  decltype(auto) with_own(Work work) {
    slot& own = slots_[thread_slot()];
    std::unique_lock lock{own.lock};
    if (!own.registered) [[unlikely]] {
      lock.unlock();
      std::scoped_lock const whole{whole_};
      lock.lock();
      register_slot(own);
    }
    return work(static_cast<Shard&>(own));
  }

  /// Returns `work(own, all)`, where `all` spans every shard that has been used.
  template <class Work>
  decltype(auto) with_all(Work work) {
    slot& own = slots_[thread_slot()];
    std::scoped_lock const whole{whole_};
    if (!own.registered) {
      std::scoped_lock const lock{own.lock};
      register_slot(own);
    }
    all_locked const all{{registered_.data(), registered_count_}};
    return work(static_cast<Shard&>(own), all.shards);
  }

 private:
  // Processors fetch cache lines in pairs.
  struct alignas(2 * cache_line) slot : Shard {
    spin_lock lock;
    bool registered = false;  // written under both locks
  };

  struct all_locked : non_copyable {
    explicit all_locked(std::span<Shard* const> all) noexcept : shards{all} {
      for (Shard* const shard : shards) static_cast<slot*>(shard)->lock.lock();
    }
    ~all_locked() {
      for (Shard* const shard : shards) static_cast<slot*>(shard)->lock.unlock();
    }

    std::span<Shard* const> shards;
  };

  void register_slot(slot& own) noexcept {
    if (!own.registered) registered_[registered_count_++] = &own;
    own.registered = true;
  }

  std::array<slot, thread_slot_count> slots_{};
  spin_lock whole_;  // taken before any slot's lock
  std::array<Shard*, thread_slot_count> registered_{};
  std::size_t registered_count_ = 0;
};

}  // namespace millpond::detail
