#include <millpond/containers/detail/transfer.hpp>
#include <millpond/containers/device_buffer.hpp>

namespace millpond {

using detail::region;

device_buffer::device_buffer(detail::layer_share resource, stream_ref stream, std::size_t size,
                             std::size_t alignment)
    : source_{stream, std::move(resource)},
      data_{source_.allocate(source_.queue().stream(), size, alignment)},
      size_{size},
      capacity_{size},
      alignment_{alignment} {}

device_buffer::device_buffer(void const* source, std::size_t size, std::size_t alignment,
                             stream_ref stream, resource_ref const& resource)
    : device_buffer{size, alignment, stream, resource} {
  detail::copy_from_anywhere(source_.queue(), region::of(data_, size), source);
}

device_buffer::device_buffer(device_buffer const& other, stream_ref stream,
                             resource_ref const& resource)
    : device_buffer{other.size_, other.alignment_, stream, resource} {
  if (size_ == 0) return;
  detail::work_queue const& queue = source_.queue();
  queue.follow(other.source_.queue());
  detail::copy_async(queue, region::of(data_, size_), region::of(other.data_, size_));
  queue.hand_back(other.source_.queue());
}

device_buffer& device_buffer::operator=(device_buffer&& other) noexcept {
  if (this == &other) return *this;
  reset();
  source_ = std::move(other.source_);
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  capacity_ = std::exchange(other.capacity_, 0);
  alignment_ = other.alignment_;
  return *this;
}

void device_buffer::reserve(std::size_t new_capacity, stream_ref stream) {
  continue_on(stream);
  if (new_capacity <= capacity_) return;
  source_.bind();
  void* const grown =
      data_ == nullptr ? nullptr
                       : source_.grow(this->stream(), data_, capacity_, new_capacity, alignment_);
  if (grown == nullptr) {
    copy_to_new_block(new_capacity);
  } else {
    data_ = grown;
    capacity_ = new_capacity;
  }
}

void device_buffer::resize(std::size_t new_size, stream_ref stream) {
  reserve(new_size, stream);
  size_ = new_size;
}

void device_buffer::shrink_to_fit(stream_ref stream) {
  continue_on(stream);
  if (size_ != capacity_) copy_to_new_block(size_);
}

void device_buffer::continue_on(stream_ref stream) {
  if (stream.is_none()) return;
  if (data_ != nullptr) source_.queue().on(stream).follow(source_.queue());
  source_.set_stream(stream);
}

void device_buffer::copy_to_new_block(std::size_t new_capacity) {
  void* const block = source_.allocate(stream(), new_capacity, alignment_);
  try {
    detail::copy_async(source_.queue(), region::of(block, size_), region::of(data_, size_));
  } catch (...) {
    source_.deallocate(stream(), block, new_capacity, alignment_);
    throw;
  }
  replace_block(block, new_capacity);
}

void device_buffer::replace_block(void* block, std::size_t capacity) noexcept {
  if (data_ != nullptr) source_.deallocate(stream(), data_, capacity_, alignment_);
  data_ = block;
  capacity_ = capacity;
}

}  // namespace millpond
