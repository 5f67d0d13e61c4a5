#pragma once

#include "core/non_copyable.hpp"
#include "placement/range.hpp"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace millpond::detail {

/// Ranges sorted by size into bins 3% wide, with two levels of bits that find the next bin in use
/// in constant time (two-level segregated fit). Bins change unpredictably, so upkeep is branchless.
class size_bins : non_copyable {
 public:
  static constexpr unsigned word_bits = 64;
  static constexpr unsigned word_count = 23;  // enough for `max_request` with any padding
  static constexpr unsigned bin_count = word_count * word_bits;

  ~size_bins() = default;

  [[nodiscard]] static unsigned bin_of(std::size_t size) noexcept {
    constexpr unsigned step_bits = 5;
    std::size_t const units = size / granule;
    auto const shift =
        static_cast<unsigned>(std::bit_width(units | (1U << step_bits))) - 1 - step_bits;
    return (shift << step_bits) + static_cast<unsigned>(units >> shift);
  }

  /// These two leave the totals to `tally`, so that a merge or a split updates them once.
  void link(range& added) noexcept {
    unsigned const bin = bin_of(added.size);
    range* const old_first = firsts_[bin];
    added.bin = static_cast<std::uint16_t>(bin);
    added.next = old_first;
    added.link = &firsts_[bin];
    or_scratch(old_first).link = &added.next;
    firsts_[bin] = &added;
    bins_used_[bin / word_bits] |= std::uint64_t{1} << (bin % word_bits);
    words_used_ |= std::uint64_t{1} << (bin / word_bits);
  }
  void unlink(range& removed) noexcept {
    unsigned const bin = removed.bin;
    range* const next = removed.next;
    range** const link = removed.link;
    *link = next;
    or_scratch(next).link = link;
    std::uint64_t& word = bins_used_[bin / word_bits];
    word ^= static_cast<std::uint64_t>(firsts_[bin] == nullptr) << (bin % word_bits);
    words_used_ ^= static_cast<std::uint64_t>(word == 0) << (bin / word_bits);
  }

  /// Takes the changes, which wrap around when they are negative.
  void tally(std::size_t bytes, std::size_t ranges) noexcept {
    bytes_ += bytes;
    if (ranges != 0) count_ += ranges;
  }

  /// Empties the bins, and passes each range to `take(range&)`, which may relink it.
  template <class Take>
  void remove_all(Take take) noexcept {
    for (; words_used_ != 0; words_used_ &= words_used_ - 1) {
      unsigned const word = lowest_bit(words_used_);
      for (std::uint64_t& bits = bins_used_[word]; bits != 0; bits &= bits - 1) {
        range* each = std::exchange(firsts_[(word * word_bits) + lowest_bit(bits)], nullptr);
        while (each != nullptr) take(*std::exchange(each, each->next));
      }
    }
    bytes_ = 0;
    count_ = 0;
  }

  /// These two need no lock.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t count() const noexcept { return count_; }

  /// The first range of the lowest bin in use from `bin` up, or null.
  [[nodiscard]] range* first_from(unsigned bin) const noexcept {
    unsigned const word = bin / word_bits;
    if (std::uint64_t const here = bins_used_[word] >> (bin % word_bits); here != 0) {
      return firsts_[bin + lowest_bit(here)];
    }
    std::uint64_t const above = words_used_ >> (word + 1);
    if (above == 0) return nullptr;
    unsigned const found = word + 1 + lowest_bit(above);
    return firsts_[(found * word_bits) + lowest_bit(bins_used_[found])];
  }

  /// With `first_from`, walks the ranges from the lowest bin up.
  [[nodiscard]] range* next_after(range const& held) const noexcept {
    return held.next != nullptr ? held.next : first_from(held.bin + 1U);
  }

  /// Calls `visit(range&)` from the highest bin down, until it returns false. It changes no bin.
  template <class Visit>
  void visit_largest_first(Visit visit) const {
    for (auto word = static_cast<unsigned>(std::bit_width(words_used_)); word-- > 0;) {
      for (std::uint64_t bits = bins_used_[word]; bits != 0; bits ^= std::bit_floor(bits)) {
        unsigned const bin = (word * word_bits) + static_cast<unsigned>(std::bit_width(bits)) - 1;
        for (range* each = firsts_[bin]; each != nullptr; each = each->next) {
          if (!visit(*each)) return;
        }
      }
    }
  }

  /// Throws `std::logic_error` if the lists and the bits disagree.
  void validate() const;

 private:
  [[nodiscard]] static unsigned lowest_bit(std::uint64_t bits) noexcept {
    return static_cast<unsigned>(std::countr_zero(bits));
  }
  [[nodiscard]] range& or_scratch(range* maybe) noexcept {
    return *(maybe != nullptr ? maybe : &scratch_);
  }

  relaxed<std::size_t> bytes_;
  relaxed<std::size_t> count_;
  std::uint64_t words_used_ = 0;
  std::array<std::uint64_t, word_count> bins_used_{};
  std::array<range*, bin_count> firsts_{};
  range scratch_;  // takes the writes meant for a list's missing next
};

}  // namespace millpond::detail
