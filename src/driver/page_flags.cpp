#include "driver/page_flags.hpp"

namespace millpond::detail {

unsigned page_flags::choose(unsigned offered, trial works) {
  if (unsigned const known = chosen_; known != unsettled) return known;
  unsigned taken = offered;
  if (offered != 0 && !works(offered)) {
    if (!works(0)) return 0;
    taken = 0;
    for (unsigned flag = 1; flag <= offered; flag <<= 1U) {
      if ((offered & flag) != 0 && works(taken | flag)) taken |= flag;
    }
  }
  return chosen_ = taken;
}

}  // namespace millpond::detail
