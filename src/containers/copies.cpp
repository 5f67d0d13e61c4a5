#include "containers/queue_stream.hpp"
#include "containers/staging.hpp"
#include "driver/transfers.hpp"

#include <millpond/containers/detail/transfer.hpp>
#include <millpond/core/units.hpp>

#include <absl/strings/str_cat.h>

#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

namespace millpond::detail {
namespace {

/// Copying a value of up to this size is faster than asking CUDA what kind of memory it is in.
constexpr std::size_t small_value_bytes = 256;

void expect_pointer(void const* pointer, std::size_t bytes) {
  if (pointer == nullptr) {
    throw std::invalid_argument{absl::StrCat("a copy of ", bytes, " bytes has a null pointer")};
  }
}

bool set_word(device_stream stream, region const& to, void const* from) {
  std::size_t const bytes = to.bytes();
  if (bytes > sizeof(std::uint32_t) || bytes == 3 || !to.is_packed() ||
      !is_aligned(address_of(to.data), bytes)) {
    return false;
  }
  std::uint32_t word = 0;
  std::memcpy(&word, from, bytes);
  active<transfers>().fill_words(stream, to.flattened(), word, bytes);
  return true;
}

// Each launch reads the source again, so the graph gets one of its own.
void upload_in_capture(device_stream stream, region const& to, std::byte const* from) {
  using kept_bytes = std::vector<std::byte>;
  auto kept = std::make_unique<kept_bytes>(from, from + to.bytes());
  active_driver().on_graph_release(
      stream, [](void* context) { delete static_cast<kept_bytes*>(context); }, kept.get());
  active<transfers>().copy_region(stream, to, to.packed_at(kept.release()->data()));
}

void copy_and_wait(device_stream stream, region const& to, region const& from) {
  active<transfers>().copy_region(stream, to, from);
  active_driver().synchronize(stream);
}

// CUDA puts a small upload in the command buffer. For a medium one, CUDA's own staging saves an
// event, but may wait for earlier work, so it is for a stream that has none.
bool is_quicker_unstaged(device_stream stream, std::size_t bytes) {
  return bytes <= 32_KiB || (bytes > 96_KiB && bytes < 192_KiB && active_driver().is_idle(stream));
}

// Not in a capture. False, having done nothing, if every way would wait for the stream.
bool upload_without_waiting(pointer_kind kind, device_stream stream, region const& to,
                            std::byte const* from) {
  std::size_t const bytes = to.bytes();
  bool const is_small = bytes <= transfers::max_value_bytes;
  if (kind != pointer_kind::pageable && !is_small) return false;
  bool const can_be_value = kind == pointer_kind::pageable && to.is_packed();
  if (!can_be_value || !is_quicker_unstaged(stream, bytes)) {
    if (staged_upload(stream, to.flattened(), from, plan_staging(bytes))) return true;
    if (!can_be_value || !is_small) return false;
  }
  active<transfers>().copy_value(stream, to.data, from, bytes);
  return true;
}

void upload_from(pointer_kind kind, device_stream stream, region const& to, void const* source) {
  auto const* const from = static_cast<std::byte const*>(source);
  if (kind == pointer_kind::device) {
    active<transfers>().copy_region(stream, to, to.packed_at(from));
  } else if (set_word(stream, to, from)) {
    return;
  } else if (captures(stream)) {
    upload_in_capture(stream, to, from);
  } else if (!upload_without_waiting(kind, stream, to, from)) {
    copy_and_wait(stream, to, to.packed_at(from));
  }
}

void download_to(pointer_kind kind, device_stream stream, void* to, region const& from) {
  if (captures(stream)) {
    throw std::logic_error{
        "the host cannot wait for a capturing stream: use copy_to_host_async, or read after the "
        "launch"};
  }
  if (kind != pointer_kind::pageable ||
      !staged_download(stream, static_cast<std::byte*>(to), from.flattened(),
                       plan_staging(from.bytes()))) {
    copy_and_wait(stream, from.packed_at(to), from);
  }
}

pointer_kind kind_of(device_stream stream, void const* pointer, std::size_t bytes) {
  expect_pointer(pointer, bytes);
  return active<transfers>().kind_of(stream.device, pointer);
}

}  // namespace

void copy_async(work_queue const& queue, region const& to, region const& from) {
  if (to.bytes() == 0) return;
  expect_pointer(to.data, to.bytes());
  expect_pointer(from.data, to.bytes());
  active<transfers>().copy_region(stream_of(queue), to, from);
}

void upload(work_queue const& queue, region const& to, void const* from) {
  if (to.bytes() == 0) return;
  device_stream const stream = stream_of(queue);
  upload_from(kind_of(stream, from, to.bytes()), stream, to, from);
}

void download(work_queue const& queue, void* to, region const& from) {
  if (from.bytes() == 0) return;
  device_stream const stream = stream_of(queue);
  download_to(kind_of(stream, to, from.bytes()), stream, to, from);
}

void copy_from_anywhere(work_queue const& queue, region const& to, void const* from) {
  if (to.bytes() == 0) return;
  device_stream const stream = stream_of(queue);
  bool const pageable = kind_of(stream, from, to.bytes()) == pointer_kind::pageable;
  upload_from(pageable ? pointer_kind::pageable : pointer_kind::device, stream, to, from);
}

void upload_value(work_queue const& queue, void* to, void const* from, std::size_t bytes) {
  if (bytes > small_value_bytes) return upload(queue, region::of(to, bytes), from);
  std::array<std::byte, small_value_bytes> value;
  std::memcpy(value.data(), from, bytes);
  upload_from(pointer_kind::pageable, stream_of(queue), region::of(to, bytes), value.data());
}

void download_value(work_queue const& queue, void* to, void const* from, std::size_t bytes) {
  download_to(pointer_kind::pageable, stream_of(queue), to, region::of(from, bytes));
}

}  // namespace millpond::detail
