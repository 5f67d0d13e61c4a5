#pragma once

#include <millpond/core/report.hpp>

#include <c10/util/StringUtil.h>

#include <exception>

namespace millpond::torch_shim {

/// For where nothing may throw. Returns whether `work` succeeded.
template <class Work>
bool report_if_throws(char const* action, Work work) noexcept {
  try {
    work();
    return true;
  } catch (std::exception const& error) {
    send_report({report_kind::failed_call, c10::str(action, " failed: ", error.what())});
    return false;
  }
}

}  // namespace millpond::torch_shim
