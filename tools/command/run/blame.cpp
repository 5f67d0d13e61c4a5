#include "command/run/blame.hpp"

#include "command/reader/call_site.hpp"
#include "diagnostics/symbolizer.hpp"

#include <algorithm>
#include <string>

namespace millpond::command {
namespace {

using detail::contains_any;
using detail::starts_with_any;

std::string module_name(stack_frame const& frame) {
  return detail::short_file({.module = frame.module});
}

/// It only passes on its caller's request.
bool is_binding(stack_frame const& frame) {
  return starts_with_any(module_name(frame),
                         {"libcudart", "libffi", "_ctypes", "libtorch_python"}) ||
         contains_any(frame.module, {"/cupy_backends/", "/cuda/bindings/"});
}

/// One with a cache or an allocator of its own.
bool is_in_framework(stack_frame const& frame) {
  std::string const& path = frame.module.empty() ? frame.file : frame.module;
  return starts_with_any(module_name(frame),
                         {"libc10", "libtorch", "librmm", "libtensorflow", "libonnxruntime",
                          "libnvinfer", "libmpi", "libopen-pal", "libuc", "libfabric"}) ||
         starts_with_any(
             detail::short_file({.file = path}),
             {"torch/", "cupy/", "cupyx/", "jax/", "jaxlib/", "jax_plugins/", "jax_cuda", "numba/",
              "numba_cuda/", "triton/", "tensorflow/", "rmm/", "warp/", "pycuda/"}) ||
         starts_with_any(frame.function, {"c10::cuda::", "rmm::mr::pool_memory_resource"});
}

bool is_in_cuda_library(stack_frame const& frame) {
  auto const names_one = [](std::string_view name) {
    return starts_with_any(name, {"cublas", "cufft", "cusolver", "cusparse", "cudnn", "curand",
                                  "cutensor", "cudss", "cufile", "cupti", "nccl", "nvshmem", "npp",
                                  "nvjpeg", "nvcuvid", "nvoptix", "nvidia-", "cuda."});
  };
  std::string const module = module_name(frame);
  // One that is linked in has only the names of its functions, and no lines.
  return (module.starts_with("lib") && names_one(module.substr(3))) ||
         (frame.file.empty() && names_one(frame.function));
}

bool makes_an_object(stack_frame const& entry) {
  return contains_any(entry.function, {"Create", "Plan", "CommInit", "Alloc", "Malloc"});
}

}  // namespace

blame blame_for(std::vector<stack_frame> const& frames) {
  auto const is_caller = [](stack_frame const& frame) {
    return !is_binding(frame) &&
           (is_in_framework(frame) || (!frame.file.empty() && !is_in_cuda_library(frame)));
  };
  auto const caller = std::ranges::find_if(frames, is_caller);
  auto const entry = std::find_if(std::reverse_iterator{caller}, frames.rend(), is_in_cuda_library);
  auto const owner = std::find_if_not(entry.base(), frames.end(), is_binding);

  blame found{.frames = {owner, frames.end()},
              .is_for_library = entry != frames.rend(),
              .may_be_kept = owner != frames.end() && is_in_framework(*owner)};
  if (found.is_for_library) {
    found.frames.insert(found.frames.begin(), *entry);
    found.may_be_kept = found.may_be_kept || !makes_an_object(*entry);
  }
  return found;
}

}  // namespace millpond::command
