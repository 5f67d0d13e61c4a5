#include "log/writer/mapped_lines.hpp"

#include "log/writer/signals.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <system_error>

namespace millpond::detail {
namespace {

constexpr std::size_t least_padding = 4_KiB;
/// Python's csv module refuses a field of twice this.
constexpr std::size_t most_padding = 64_KiB;

std::size_t size_of(int descriptor) noexcept {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 ? static_cast<std::size_t>(facts.st_size) : 0;
}

[[noreturn]] void throw_cut_short() {
  throw std::runtime_error{"the file was cut short, or its disk is full"};
}

}  // namespace

void mapped_lines::append(std::string_view text) {
  if (size_ + text.size() > padded_size_) [[unlikely]] {
    make_room(text.size());
  }
  // The last letter goes last: a row that has it is whole.
  char* const end_of_last = window_.at(size_ - 1);
  std::size_t const last = text.size() - 2;
  *end_of_last = '\n';
  std::memcpy(end_of_last + 1, text.data(), last);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  end_of_last[1 + last] = text[last];
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (window_.has_failed()) throw_cut_short();
  size_ += text.size();
}

void mapped_lines::make_room(std::size_t bytes) {
  bool const was_trimmed = size_ == 0;
  if (was_trimmed) first_size_ = size_ = padded_size_ = size_of(descriptor_);
  if (size_ == 0) throw_cut_short();
  std::size_t const least = size_ + bytes;
  std::size_t const wanted = least + std::clamp(size_ - first_size_, least_padding, most_padding);
  if (was_trimmed || wanted > window_.end()) window_.move_to(size_ - 1);
  *window_.at(size_ - 1) = ' ';
  pad(least, wanted);
  window_.populate(size_, padded_size_);
}

/// Writing the spaces is also what finds a full disk, at a moment when that is only an error.
void mapped_lines::pad(std::size_t least, std::size_t wanted) {
  static auto const spaces = [] {
    std::array<char, most_padding> all{};
    all.fill(' ');
    return all;
  }();
  write_signals_blocked const blocked;
  wanted = std::max(least, wanted - wanted % least_padding);
  while (padded_size_ < wanted) {
    ssize_t const written =
        pwrite(descriptor_, spaces.data(), std::min(spaces.size(), wanted - padded_size_),
               static_cast<off_t>(padded_size_));
    if (written >= 0) {
      padded_size_ += static_cast<std::size_t>(written);
    } else if (errno != EINTR) {
      if (padded_size_ >= least) return;
      throw std::system_error{errno, std::generic_category()};
    }
  }
}

void mapped_lines::trim() noexcept {
  // A file of another length is no longer as this left it.
  if (size_ != 0 && size_of(descriptor_) == padded_size_ &&
      ftruncate(descriptor_, static_cast<off_t>(size_)) == 0) {
    [[maybe_unused]] ssize_t const written =
        pwrite(descriptor_, "\n", 1, static_cast<off_t>(size_ - 1));
  }
  first_size_ = size_ = padded_size_ = 0;
}

}  // namespace millpond::detail
