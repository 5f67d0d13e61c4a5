#pragma once

#include "preload/run/contexts.hpp"

namespace millpond::run {

/// From now on, the blocks that the program takes from millpond's stacks are in the accounts. The
/// memory beneath them is not, as the library's own calls to the driver are never seen.
void watch_stacks();
/// For the child of a fork.
void stop_watching_stacks() noexcept;

/// The context that the calling thread's next blocks from a stack end with, or zero.
extern thread_local constinit context_id context_of_stack_blocks;

}  // namespace millpond::run
