#pragma once

#include "core/thread_annotations.hpp"

namespace millpond::detail {

class MILLPOND_CAPABILITY heap_capability {};

/// Stands for the mutex of a pool's `central_heap` in annotations. Clang cannot tell that two
/// pointers lead to one heap, and no code holds the mutexes of two. It is taken before the lock of
/// any `stream_cache`.
inline heap_capability heap_lock;

}  // namespace millpond::detail

#define MILLPOND_HEAP_LOCKED MILLPOND_REQUIRES(::millpond::detail::heap_lock)
