#include "containers/queue_stream.hpp"

#include <millpond/containers/detail/elements.hpp>
#include <millpond/containers/detail/transfer.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>

#include <stdexcept>
#include <string>

namespace millpond::detail {
namespace {

std::string describe(box sizes) {
  if (sizes.depth() != 1) {
    return absl::StrCat(sizes.depth(), " x ", sizes.height(), " x ", sizes.width());
  }
  return sizes.height() != 1 ? absl::StrCat(sizes.height(), " x ", sizes.width())
                             : absl::StrCat(sizes.width());
}

void launch(element_type const& type, work_queue const& queue, element_job const& job) {
  if (device_is_simulated()) {
    throw std::logic_error{"the simulated device runs no kernels, which this element type needs"};
  }
  device_stream const stream = stream_of(queue);
  scoped_device const own{stream.device};
  if (int const code = type.launch(stream.handle, job); code != 0) {
    throw cuda_error{
        code, absl::StrCat("cudaLaunchKernel failed on an array's elements with error ", code)};
  }
}

// For a source that a job cannot read where it is.
void copy_by_temporary(element_type const& type, element_op op, work_queue const& queue,
                       region const& to, element_source const& from) {
  device_buffer temporary{to.bytes(), type.alignment, queue.stream(),
                          per_device_resource(stream_of(queue).device)};
  region const middle = to.packed_at(temporary.data());
  if (from.owner == nullptr) {
    upload(queue, middle, from.bytes.data);
  } else {
    run(type, queue, {element_op::copy_construct, middle, from.bytes});
  }
  run(type, queue, {op, to, middle});
  if (from.owner != nullptr) run(type, queue, {element_op::destroy, middle});
}

}  // namespace

void run(element_type const& type, work_queue const& queue, element_job const& job) {
  if (job.to.bytes() == 0) return;
  if (job.op == element_op::destroy && type.is_trivially_destructible) return;
  if (job.op == element_op::value_initialise || !type.is_trivially_copyable) {
    launch(type, queue, job);
  } else if (job.value != nullptr) {
    fill(queue, job.to, job.value, type.size);
  } else {
    copy_async(queue, job.to, job.from);
  }
}

void copy_elements(element_type const& type, element_op op, work_queue const& queue,
                   region const& to, element_source const& from) {
  box const wanted = extent_of(to, type.size);
  if (box const offered = extent_of(from.bytes, type.size); offered != wanted) {
    throw std::out_of_range{absl::StrCat("cannot copy a view of ", describe(offered),
                                         " elements to one of ", describe(wanted))};
  }
  if (to.bytes() == 0) return;
  if (from.owner == nullptr) {
    type.is_trivially_copyable ? upload(queue, to, from.bytes.data)
                               : copy_by_temporary(type, op, queue, to, from);
    return;
  }
  queue.follow(*from.owner);
  overlap(to, from.bytes) ? copy_by_temporary(type, op, queue, to, from)
                          : run(type, queue, {op, to, from.bytes});
  queue.hand_back(*from.owner);
}

region pitched_region(void const* data, box sizes, std::size_t element_bytes,
                      std::size_t row_pitch) {
  std::size_t const width = checked_product(sizes.width(), element_bytes);
  if (row_pitch < width) {
    throw std::invalid_argument{
        absl::StrCat("a pitch of ", row_pitch, " bytes is less than a row of ", width)};
  }
  (void)checked_product(sizes.depth(), checked_product(sizes.height(), row_pitch));
  return {region::of(data, 0).data, width, sizes.height(), sizes.depth(), row_pitch};
}

region part_of(region const& whole, std::size_t element_bytes, box offset, box const* count) {
  box const limit = extent_of(whole, element_bytes);
  box sizes;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (offset[axis] > limit[axis]) {
      throw std::out_of_range{absl::StrCat("offset ", offset[axis], " is past the end of ",
                                           describe(limit), " elements")};
    }
    sizes[axis] = count != nullptr ? (*count)[axis] : limit[axis] - offset[axis];
    if (sizes[axis] > limit[axis] - offset[axis]) {
      throw std::out_of_range{absl::StrCat("a count of ", sizes[axis], " at offset ", offset[axis],
                                           " runs past the end of ", describe(limit), " elements")};
    }
  }
  return whole.part(offset.depth(), offset.height(), offset.width() * element_bytes, sizes.depth(),
                    sizes.height(), sizes.width() * element_bytes);
}

region host_copy_part(region const& whole, std::size_t element_bytes, std::size_t count) {
  std::size_t const size = whole.bytes() / element_bytes;
  if (count == size) return whole;
  if (count > size || whole.rows * whole.slices != 1) {
    throw std::out_of_range{absl::StrCat("cannot copy between ", count,
                                         " elements on the host and ", size, " on the device")};
  }
  return region::of(whole.data, count * element_bytes);
}

bool overlap(region const& left, region const& right) noexcept {
  return left.bytes() != 0 && right.bytes() != 0 &&
         address_of(left.data) < address_of(right.data) + right.span() &&
         address_of(right.data) < address_of(left.data) + left.span();
}

std::size_t stride_of(std::size_t pitch, std::size_t element_bytes) {
  if (pitch % element_bytes != 0) {
    throw std::invalid_argument{absl::StrCat("an mdspan cannot have a pitch of ", pitch,
                                             " bytes with elements of ", element_bytes)};
  }
  return pitch / element_bytes;
}

void throw_bad_index(std::size_t index, std::size_t size) {
  throw std::out_of_range{absl::StrCat("index ", index, " is out of range for size ", size)};
}

}  // namespace millpond::detail
