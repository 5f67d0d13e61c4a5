#include "driver/simulated/faults.hpp"

#include <millpond/core/errors.hpp>

#include <utility>

namespace millpond::detail::simulated {

void fail(error code, std::string const& cause) {
  throw cuda_error{static_cast<int>(code), "simulated device: " + cause};
}

void fault_list::add(std::string fault) {
  constexpr std::size_t most_kept = 100;
  if (faults_.size() < most_kept) faults_.push_back(std::move(fault));
}

void fault_list::raise(error code, std::string const& fault) {
  if (is_kept_) add(fault);
  fail(code, fault);
}

std::vector<std::string> fault_list::take() { return std::exchange(faults_, {}); }

std::vector<std::string> fault_list::take_unless_kept() {
  return is_kept_ ? std::vector<std::string>{} : take();
}

}  // namespace millpond::detail::simulated
