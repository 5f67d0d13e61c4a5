#include "placement/size_bins.hpp"

#include "placement/invariant.hpp"

namespace millpond::detail {

void size_bins::validate() const {
  for (unsigned word = 0; word < word_count; ++word) {
    require(((words_used_ >> word) & 1U) == static_cast<unsigned>(bins_used_[word] != 0),
            "a word's bit tells whether it has bins in use");
  }
  for (unsigned bin = 0; bin < bin_count; ++bin) {
    require(((bins_used_[bin / word_bits] >> (bin % word_bits)) & 1U) ==
                static_cast<unsigned>(firsts_[bin] != nullptr),
            "a bin's bit tells whether it is in use");
    for (range* const* link = &firsts_[bin]; *link != nullptr; link = &(*link)->next) {
      require((*link)->link == link, "a range knows what points to it");
      require((*link)->bin == bin && bin_of((*link)->size) == bin, "a range is in its size's bin");
    }
  }
}

}  // namespace millpond::detail
