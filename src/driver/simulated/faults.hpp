#pragma once

#include <string>
#include <vector>

namespace millpond::detail::simulated {

/// The values of `CUresult` that the simulated device fails with.
enum class error {
  invalid_value = 1,
  out_of_memory = 2,
  deinitialized = 4,
  invalid_handle = 400,
  illegal_state = 401,
  illegal_address = 700,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_merge = 902,
  capture_unmatched = 903,
  capture_unjoined = 904,
  capture_isolation = 905,
  capture_implicit = 906,
  captured_event = 907,
  unknown = 999,
};

/// Throws `cuda_error`.
[[noreturn]] void fail(error code, std::string const& cause);

/// What a program did that a GPU would punish with a wrong result or a crash, if at all.
class fault_list {
 public:
  void add(std::string fault);
  /// Throws it as a `cuda_error`. If faults are kept it is added too, lest the error be swallowed.
  [[noreturn]] void raise(error code, std::string const& fault);
  [[nodiscard]] std::vector<std::string> take();
  /// Those that are to be reported: none once `keep` has been called.
  [[nodiscard]] std::vector<std::string> take_unless_kept();
  void keep() noexcept { is_kept_ = true; }

 private:
  std::vector<std::string> faults_;
  bool is_kept_ = false;
};

}  // namespace millpond::detail::simulated
