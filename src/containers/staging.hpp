#pragma once

#include "driver/driver.hpp"

#include <millpond/driver/region.hpp>

#include <cstddef>

/// Copies between pageable host memory and a device, through pinned memory: while the device moves
/// one piece, the host copies the next.
namespace millpond::detail {

struct staging_plan {
  std::size_t piece_bytes;  ///< At most a slot of the largest staging area.
  std::size_t helpers;      ///< Threads besides the caller.
};

[[nodiscard]] staging_plan plan_staging(std::size_t bytes);

/// Both return false, having done nothing, if no pinned memory is available. The stream is not
/// capturing. An upload of more than the ring holds waits for all but its last pieces.
[[nodiscard]] bool staged_upload(device_stream stream, region const& to, std::byte const* from,
                                 staging_plan plan);
[[nodiscard]] bool staged_download(device_stream stream, std::byte* to, region const& from,
                                   staging_plan plan);

}  // namespace millpond::detail
