#include "driver/cuda/entry_point.hpp"

#include "core/format.hpp"
#include "driver/cuda/start_scope.hpp"

#include <millpond/core/errors.hpp>

#include <dlfcn.h>

#include <string>

namespace millpond::detail::cuda {
namespace {

constexpr int oldest_driver = 12050;

class library {
 public:
  library() : handle_{dlopen("libcuda.so.1", RTLD_NOW)} {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message per thread
    if (handle_ == nullptr) throw_no_gpu(CUDA_ERROR_NO_DEVICE, dlerror());
    int version = 0;
    symbol<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion")(&version);
    if (version != 0 && version < oldest_driver) {
      throw_no_gpu(CUDA_ERROR_NOT_SUPPORTED,
                   formatted("the driver supports CUDA %d.%d, and millpond needs 12.5",
                             version / 1000, version % 1000 / 10));
    }
    start_scope const starting;
    CUresult const started = symbol<PFN_cuInit_v2000>("cuInit")(0);
    if (started != CUDA_SUCCESS) throw_no_gpu(started, "cuInit gave " + explain(started));
  }

  template <class Pointer>
  [[nodiscard]] Pointer symbol(char const* name) const {
    return reinterpret_cast<Pointer>(dlsym(handle_, name));
  }

  [[nodiscard]] std::string explain(CUresult result) const {
    char const* name = nullptr;
    char const* meaning = nullptr;
    symbol<PFN_cuGetErrorName_v6000>("cuGetErrorName")(result, &name);
    symbol<PFN_cuGetErrorString_v6000>("cuGetErrorString")(result, &meaning);
    if (name == nullptr || meaning == nullptr) return formatted("error %d", result);
    return formatted("%s (%s)", name, meaning);
  }

 private:
  [[noreturn]] static void throw_no_gpu(CUresult code, std::string const& cause) {
    throw cuda_error{code, formatted("no GPU can be used: %s. To run without one, set "
                                     "MILLPOND_DEVICE=simulated",
                                     cause)};
  }

  void* handle_;
};

library const& started_library() {
  static library const instance;
  return instance;
}

}  // namespace

void* find_entry_point(char const* name, int version) {
  auto const find = started_library().symbol<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
  void* function = nullptr;
  find(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (function == nullptr) {
    throw cuda_error{CUDA_ERROR_NOT_FOUND, formatted("the CUDA driver lacks %s of CUDA %d.%d", name,
                                                     version / 1000, version % 1000 / 10)};
  }
  return function;
}

void throw_error(CUresult result, char const* call) {
  throw cuda_error{result, formatted("%s failed: %s", call, started_library().explain(result))};
}

}  // namespace millpond::detail::cuda
