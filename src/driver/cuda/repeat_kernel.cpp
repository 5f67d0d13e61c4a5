#include "driver/cuda/repeat_kernel.hpp"

#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

namespace millpond::detail::cuda {
namespace {

// In PTX, so that the library builds with a host compiler alone. `stride` is a multiple of
// `period`:
//
//   if (thread >= stride) return;
//   uint4 const word = begin[thread % period];
//   for (at = thread < period ? thread + stride : thread; at < words; at += stride) begin[at] =
//   word;
constexpr char const* ptx = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry millpond_repeat(.param .u64 begin_in, .param .u64 period_in, .param .u64 words_in,
                                .param .u64 stride_in)
{
  .reg .pred %test;
  .reg .u32 %block, %block_size, %lane, %word<4>;
  .reg .u64 %begin, %period, %words, %stride, %at, %seed, %pointer;

  ld.param.u64 %begin, [begin_in];
  ld.param.u64 %period, [period_in];
  ld.param.u64 %words, [words_in];
  ld.param.u64 %stride, [stride_in];
  cvta.to.global.u64 %begin, %begin;

  mov.u32 %block, %ctaid.x;
  mov.u32 %block_size, %ntid.x;
  mov.u32 %lane, %tid.x;
  cvt.u64.u32 %at, %lane;
  mad.wide.u32 %at, %block, %block_size, %at;
  setp.ge.u64 %test, %at, %stride;
  @%test ret;

  rem.u64 %seed, %at, %period;
  mad.lo.u64 %pointer, %seed, 16, %begin;
  ld.global.v4.u32 {%word0, %word1, %word2, %word3}, [%pointer];
  setp.lt.u64 %test, %at, %period;
  @%test add.u64 %at, %at, %stride;

next:
  setp.ge.u64 %test, %at, %words;
  @%test ret;
  mad.lo.u64 %pointer, %at, 16, %begin;
  st.global.v4.u32 [%pointer], {%word0, %word1, %word2, %word3};
  add.u64 %at, %at, %stride;
  bra next;
}
)";

constexpr std::size_t warp_size = 32;
constexpr std::size_t block_size = 256;
constexpr std::size_t words_per_thread = 8;
constexpr std::size_t max_threads = std::size_t{1} << 30U;

struct loaded_kernels {
  std::mutex mutex;
  std::array<std::pair<CUfunction, context_generation>, max_devices> of_device{};
};

CUfunction kernel_of_current(int device) {
  auto& loaded = immortal<loaded_kernels>();
  std::scoped_lock const lock{loaded.mutex};
  auto& [kernel, loaded_in] = loaded.of_device[device];
  if (kernel == nullptr || loaded_in != noticed_generation(device)) {
    CUmodule module = nullptr;
    MILLPOND_CUDA(cuModuleLoadData, 2000)(&module, ptx);
    MILLPOND_CUDA(cuModuleGetFunction, 2000)(&kernel, module, "millpond_repeat");
    loaded_in = noticed_generation(device);
  }
  return kernel;
}

std::size_t divide_up(std::size_t count, std::size_t unit) { return (count + unit - 1) / unit; }

}  // namespace

void launch_repeat_kernel(device_stream stream, void* begin, std::size_t period,
                          std::size_t words) {
  // Whole warps too, so that each one's stores stay aligned.
  std::size_t const unit = period * warp_size;
  std::size_t stride =
      divide_up(std::min(divide_up(words, words_per_thread), max_threads), unit) * unit;
  std::array<void*, 4> arguments{&begin, &period, &words, &stride};
  auto const blocks = static_cast<unsigned>(divide_up(std::min(stride, words), block_size));

  call_scope const scope{stream.device};
  auto const& launch = MILLPOND_CUDA(cuLaunchKernel, 4000);
  launch(kernel_of_current(stream.device), blocks, 1, 1, block_size, 1, 1, 0, stream.handle,
         arguments.data(), nullptr);
}

}  // namespace millpond::detail::cuda
