#include "preload/run/watched_call.hpp"

#include "preload/run/process.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

namespace millpond::run {

CUresult watch_allocation(stream_ref stream, request const& wanted, allocating_call call) noexcept {
  void* block = nullptr;
  if (wanted.bytes == 0 || wanted.bytes > max_request) return call(block);
  CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
  detail::attempt([&] {
    the_accounts().allocate(stream, wanted, [&] {
      result = timed([&] { return call(block); });
      if (result == CUDA_SUCCESS) return block;
      if (result != CUDA_ERROR_OUT_OF_MEMORY) throw cuda_error{result, "the driver refused"};
      std::size_t free = 0;
      std::size_t total = 0;
      static_cast<void>(read_memory_info(free, total));
      throw out_of_memory{{.requested = wanted.bytes, .device_free = free}};
    });
  });
  return result;
}

CUresult watch_free(stream_ref stream, void* block, absl::FunctionRef<CUresult()> call) noexcept {
  CUresult result = CUDA_SUCCESS;
  std::optional<block_record> const record = the_accounts().deallocate(stream, block, [&] {
    result = timed(call);
    return nullptr;
  });
  if (!record || result == CUDA_SUCCESS) return result;
  // The block is still there. That is the program's leak only if it called the wrong function.
  detail::attempt([&] {
    std::optional<scoped_leak_exemption> tried_to_free;
    if (result != CUDA_ERROR_INVALID_VALUE) tried_to_free.emplace();
    the_accounts().allocate(stream_ref::none(), *record, [&] { return block; });
  });
  return result;
}

}  // namespace millpond::run
