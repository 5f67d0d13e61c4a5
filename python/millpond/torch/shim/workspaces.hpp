#pragma once

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace millpond::torch_shim {

/// Tells the requests for cuBLAS's workspaces. PyTorch makes one at a stream's first matrix
/// product and uses it for all later ones, so it must not sleep with the tag of that moment.
class workspace_callers {
 public:
  /// Inside a request whose return address is `caller`.
  [[nodiscard]] bool contains(void const* caller) {
    std::unique_lock lock{mutex_};
    if (auto const known = answers_.find(caller); known != answers_.end()) return known->second;
    lock.unlock();
    bool const answer = is_within_cublas_setup();
    lock.lock();
    return answers_[caller] = answer;
  }

 private:
  /// By the exported names alone, since reading PyTorch's symbols takes seconds.
  [[nodiscard]] static bool is_within_cublas_setup() {
    std::array<void*, 8> frames{};
    int const count = backtrace(frames.data(), frames.size());
    return std::any_of(frames.begin(), frames.begin() + count, [](void* frame) {
      Dl_info found{};
      if (dladdr(frame, &found) == 0 || found.dli_sname == nullptr) return false;
      std::string_view const name = found.dli_sname;
      return name.find("getCurrentCUDABlasHandle") != name.npos ||
             name.find("getCUDABlasLtWorkspace") != name.npos;
    });
  }

  std::mutex mutex_;
  std::unordered_map<void const*, bool> answers_;
};

}  // namespace millpond::torch_shim
