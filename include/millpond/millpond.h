#ifndef MILLPOND_MILLPOND_H
#define MILLPOND_MILLPOND_H

/// @file
/// The C interface: C99, or any C++. Every call is thread-safe, and none throws.

// NOLINTBEGIN(modernize-*,cppcoreguidelines-*,performance-enum-size,readability-*): this is C
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A `cudaStream_t` points to one. This header needs none of CUDA's.
struct CUstream_st;

/// What a call returns. After any but success, `millpond_last_error` gives the cause.
typedef enum millpond_status {
  MILLPOND_SUCCESS = 0,
  MILLPOND_ERROR_OUT_OF_MEMORY = 1,     ///< On the device or on the host. Nothing is lost.
  MILLPOND_ERROR_INVALID_ARGUMENT = 2,  ///< Such as a mistake in a stack's description.
  MILLPOND_ERROR_BAD_FREE = 3,          ///< No live block starts there. Nothing was freed.
  MILLPOND_ERROR_CUDA = 4,              ///< A CUDA call failed, or there is no device.
  MILLPOND_ERROR_CHECK_FAILED = 5,      ///< A leak check found a fault.
  MILLPOND_ERROR_OTHER = 6              ///< Such as a request to a tag that is asleep.
} millpond_status;

/// The message of the calling thread's last failed call, or "". Valid until its next one fails.
char const* millpond_last_error(void);

/// Gives the current device a new stack, such as "pool(max=80%)". Live blocks stay valid.
millpond_status millpond_configure(char const* stack);

/// As `cudaMalloc`: memory of the current device, ready on any stream and aligned to 256 bytes.
/// `*block` is null after a failure, and for zero bytes.
millpond_status millpond_malloc(void** block, size_t bytes);
/// As `cudaFree`: waits for all the work on the block's device, then frees it. Takes null, or any
/// block that this interface allocated.
millpond_status millpond_free(void* block);

/// As `cudaMallocAsync`: memory of the stream's device, for use in order on the stream.
millpond_status millpond_malloc_async(void** block, size_t bytes, struct CUstream_st* stream);
/// As `cudaFreeAsync`: the stream must be ordered after the allocation and every use. Takes the
/// same blocks as `millpond_free`.
millpond_status millpond_free_async(void* block, struct CUstream_st* stream);
/// Holds a block back, once freed, until the stream has done the work queued on it so far.
millpond_status millpond_record_use(void* block, struct CUstream_st* stream);

/// A share of a stack. Where a call takes one as `const`, null means the device's own.
typedef struct millpond_stack millpond_stack;

/// Builds a stack for the current device, of any kind of memory, and does not install it.
millpond_status millpond_stack_create(millpond_stack** stack, char const* description);
/// A share of the current device's stack.
millpond_status millpond_stack_current(millpond_stack** stack);
/// Makes it the current device's stack. The handle is still the caller's to release.
millpond_status millpond_stack_install(millpond_stack* stack);
/// The stack lives on while it is installed or has live blocks. Takes null.
void millpond_stack_release(millpond_stack* stack);

/// As `millpond_malloc`. The alignment is a power of two, or zero for the usual 256.
millpond_status millpond_stack_malloc(millpond_stack const* stack, void** block, size_t bytes,
                                      size_t alignment);
/// As `millpond_malloc_async`, with such an alignment.
millpond_status millpond_stack_malloc_async(millpond_stack const* stack, void** block, size_t bytes,
                                            size_t alignment, struct CUstream_st* stream);

/// In bytes, from the outermost layer that keeps count.
typedef struct millpond_memory_usage {
  size_t live;                ///< Requested and not yet freed.
  size_t reserved;            ///< Taken from upstream, live or not.
  size_t peak_live;           ///< Exact on one stream, and an upper bound on several.
  size_t peak_reserved;       ///< The most that `reserved` has been.
  size_t largest_free_block;  ///< Within what is reserved.
  size_t asleep;              ///< The part of `live` that is asleep, and not reserved.
  size_t saved;               ///< Host memory that holds saved copies, or is kept for them.
} millpond_memory_usage;

/// Fills in `*usage`.
millpond_status millpond_usage(millpond_stack const* stack, millpond_memory_usage* usage);
/// Gives idle memory back, after the work that it is behind. With null, so do the other stacks of
/// the device that this interface is keeping alive.
millpond_status millpond_trim(millpond_stack const* stack);

/// Tags what the calling thread allocates from now on: a pool puts it on pages of its own. The
/// latest tag counts, and "" leaves blocks untagged.
millpond_status millpond_push_tag(char const* name);
/// Ends the thread's latest tag.
millpond_status millpond_pop_tag(void);

/// What a sleep does with the contents of the blocks.
typedef enum millpond_contents {
  MILLPOND_KEEP = 0,    ///< Saves them to the host.
  MILLPOND_DISCARD = 1  ///< The blocks wake zeroed.
} millpond_contents;

/// Waits for the device, and gives back the pages of a tag, or with null of all the stack's blocks.
/// Until they wake, they may be freed but not used, and a request fails. A failure changes nothing.
millpond_status millpond_sleep(millpond_stack const* stack, char const* tag,
                               millpond_contents contents);
/// Puts the blocks back at the same addresses. If there is no room, they stay asleep.
millpond_status millpond_wake(millpond_stack const* stack, char const* tag);

/// Labels what the calling thread allocates from now on, in logs and leak reports. Labels nest.
millpond_status millpond_push_label(char const* name);
/// Ends the thread's latest label.
millpond_status millpond_pop_label(void);

/// Watches what any thread allocates from any stack, in C or in C++. Checks nest.
typedef struct millpond_leak_check millpond_leak_check;

/// Blocks that are older than the check do not count.
millpond_status millpond_leak_check_begin(millpond_leak_check** check);
/// Destroys the check. It fails if a block is still live, a free was bad, or a `guard` found a
/// fault; `millpond_last_error` is then the report, with call stacks.
millpond_status millpond_leak_check_end(millpond_leak_check* check);

// To the library, a null stream is the legacy one. In a file that is compiled for per-thread
// default streams, these stand in for the calls that take a stream.
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || defined(__CUDA_API_PER_THREAD_DEFAULT_STREAM)
static inline struct CUstream_st* millpond_or_per_thread(struct CUstream_st* stream) {
  return stream ? stream : (struct CUstream_st*)0x2;  // cudaStreamPerThread
}
static inline millpond_status millpond_malloc_async_per_thread(void** block, size_t bytes,
                                                               struct CUstream_st* stream) {
  return millpond_malloc_async(block, bytes, millpond_or_per_thread(stream));
}
static inline millpond_status millpond_free_async_per_thread(void* block,
                                                             struct CUstream_st* stream) {
  return millpond_free_async(block, millpond_or_per_thread(stream));
}
static inline millpond_status millpond_record_use_per_thread(void* block,
                                                             struct CUstream_st* stream) {
  return millpond_record_use(block, millpond_or_per_thread(stream));
}
static inline millpond_status millpond_stack_malloc_async_per_thread(millpond_stack const* stack,
                                                                     void** block, size_t bytes,
                                                                     size_t alignment,
                                                                     struct CUstream_st* stream) {
  return millpond_stack_malloc_async(stack, block, bytes, alignment,
                                     millpond_or_per_thread(stream));
}
#define millpond_malloc_async millpond_malloc_async_per_thread
#define millpond_free_async millpond_free_async_per_thread
#define millpond_record_use millpond_record_use_per_thread
#define millpond_stack_malloc_async millpond_stack_malloc_async_per_thread
#endif

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,cppcoreguidelines-*,performance-enum-size,readability-*)

#endif
