#include "core/format.hpp"

#include <millpond/core/units.hpp>

#include <absl/strings/str_cat.h>

#include <array>
#include <stdexcept>

namespace millpond {
namespace {

constexpr std::array unit_names{"B", "KiB", "MiB", "GiB", "TiB"};
constexpr std::size_t unit_step = 1024;

}  // namespace

std::string format_bytes(std::size_t bytes) {
  if (bytes < unit_step) return absl::StrCat(bytes, " B");
  auto scaled = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; scaled >= unit_step && unit + 1 < unit_names.size(); ++unit) scaled /= unit_step;
  return detail::formatted("%.2f %s", scaled, unit_names[unit]);
}

memory_amount memory_amount::percent(double percentage) {
  bool const in_range = percentage >= 0 && percentage <= 100;  // false for NaN too
  if (!in_range) {
    throw std::invalid_argument{
        absl::StrCat("a percentage of the device must be from 0 to 100, not ", percentage)};
  }
  memory_amount amount;
  amount.percentage_ = percentage;
  return amount;
}

std::size_t memory_amount::bytes(std::size_t device_total) const noexcept {
  return bytes_ + static_cast<std::size_t>(static_cast<double>(device_total) * percentage_ / 100);
}

std::string memory_amount::describe() const {
  if (percentage_ > 0) return detail::formatted("%.15g%%", percentage_);
  std::size_t count = bytes_;
  std::size_t unit = 0;
  for (; count != 0 && count % unit_step == 0 && unit + 1 < unit_names.size(); ++unit) {
    count /= unit_step;
  }
  return absl::StrCat(count, unit == 0 ? "" : unit_names[unit]);
}

}  // namespace millpond
