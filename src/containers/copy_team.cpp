#include "containers/copy_team.hpp"

#include <millpond/core/units.hpp>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <exception>

namespace millpond::detail {
namespace {

constexpr std::size_t share_bytes = 128_KiB;
/// Longer than the gap between two pieces of a transfer that nothing holds up.
constexpr std::chrono::microseconds time_before_sleep{500};

}  // namespace

copy_team::copy_team(std::size_t helpers) {
  try {
    while (helpers_.size() < helpers) helpers_.emplace_back([this] { help(); });
  } catch (std::exception const&) {
    // The threads that did start share the work.
  }
}

copy_team::~copy_team() {
  if (helpers_.empty()) return;
  stopping_ = true;
  ++rounds_;
  rounds_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void copy_team::copy(std::byte* to, std::byte const* from, std::size_t bytes) {
  if (helpers_.empty()) {
    std::memcpy(to, from, bytes);
    return;
  }
  to_ = to;
  from_ = from;
  bytes_ = bytes;
  first_share_ = opened_;
  opened_ += static_cast<std::uint32_t>((bytes + share_bytes - 1) / share_bytes);
  ++rounds_;
  rounds_.notify_all();
  copy_open_shares();
  while (copied_ != opened_) std::this_thread::yield();
}

void copy_team::help() {
  for (std::uint32_t round = rounds_; !stopping_; round = rounds_) {
    copy_open_shares();
    auto const bedtime = std::chrono::steady_clock::now() + time_before_sleep;
    while (rounds_ == round && std::chrono::steady_clock::now() < bedtime) {
      std::this_thread::yield();
    }
    rounds_.wait(round);
  }
}

void copy_team::copy_open_shares() {
  for (std::uint32_t share = claimed_; share < opened_; share = claimed_) {
    if (!claimed_.compare_exchange_weak(share, share + 1)) continue;
    std::size_t const offset = (share - first_share_) * share_bytes;
    std::memcpy(to_ + offset, from_ + offset, std::min(share_bytes, bytes_ - offset));
    ++copied_;
  }
}

}  // namespace millpond::detail
