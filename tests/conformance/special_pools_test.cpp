#include "conformance/conformance.hpp"

namespace millpond::test {

MILLPOND_CONFORMANCE(fixed_size, "fixed_size(1MiB, blocks_per_chunk=3)", {.max_bytes = 1_MiB});
MILLPOND_CONFORMANCE(binning, "binning | pool");
MILLPOND_CONFORMANCE(binning_with_added_bins,
                     "binning(min=2KiB, max=64KiB, up_to=4KiB, bin=pool, up_to=1500KiB, "
                     "bin=arena(64MiB)) | pool");
MILLPOND_CONFORMANCE(scratch, "scratch(chunk=64KiB) | pool");

}  // namespace millpond::test
