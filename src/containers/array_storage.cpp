
#include <millpond/containers/detail/array_storage.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

namespace millpond::detail {
namespace {

constexpr std::size_t width_axis = 2;

box smaller_of(box left, box right) {
  return {std::min(left[0], right[0]), std::min(left[1], right[1]), std::min(left[2], right[2])};
}

box larger_of(box left, box right) {
  return {std::max(left[0], right[0]), std::max(left[1], right[1]), std::max(left[2], right[2])};
}

// Unlike the count, this cannot overflow.
bool is_empty(box sizes) { return sizes[0] == 0 || sizes[1] == 0 || sizes[2] == 0; }

}  // namespace

array_storage::array_storage(element_type const& type, std::size_t rank,
                             memory_source source) noexcept
    : type_{&type},
      rank_{rank},
      waits_{source.queue().waits()},
      buffer_{std::move(source), type.alignment} {}

array_storage::array_storage(array_storage const& other)
    : array_storage{*other.type_, other.rank_, other.buffer_.source()} {
  waits_ = other.waits_;
  *this = other;
}

array_storage::array_storage(array_storage&& other) noexcept
    : type_{other.type_},
      rank_{other.rank_},
      waits_{std::exchange(other.waits_, true)},
      buffer_{std::move(other.buffer_)},
      size_{std::exchange(other.size_, nothing())},
      capacity_{std::exchange(other.capacity_, nothing())} {}

array_storage& array_storage::operator=(array_storage const& other) {
  if (this == &other) return *this;
  work_queue const owner = other.queue();
  assign({other.elements(), &owner}, stream_ref::none());
  return *this;
}

array_storage& array_storage::operator=(array_storage&& other) noexcept {
  if (this == &other) return *this;
  retire_elements();
  type_ = other.type_;
  waits_ = std::exchange(other.waits_, true);
  buffer_ = std::move(other.buffer_);
  size_ = std::exchange(other.size_, nothing());
  capacity_ = std::exchange(other.capacity_, nothing());
  return *this;
}

array_storage::~array_storage() { retire_elements(); }

void array_storage::resize(box new_size, void const* value, stream_ref stream) {
  box const new_capacity = has_room_for(new_size) ? capacity_ : padded(new_size);
  work_queue const change = begin_change(stream);
  box const kept = smaller_of(size_, new_size);
  if (new_capacity != capacity_) {
    reallocate(new_capacity, kept);
  } else {
    run_outside(kept, size_, element_op::destroy);
    size_ = kept;
  }
  run_outside(kept, new_size,
              value != nullptr ? element_op::construct_from_value : element_op::value_initialise,
              value);
  size_ = new_size;
  finish(change);
}

void array_storage::reserve(box new_capacity, stream_ref stream) {
  box const target =
      has_room_for(new_capacity) ? capacity_ : padded(larger_of(size_, new_capacity));
  work_queue const change = begin_change(stream);
  if (target != capacity_) reallocate(target, size_);
  finish(change);
}

void array_storage::shrink_to_fit(stream_ref stream) {
  work_queue const change = begin_change(stream);
  if (box const target = padded(size_); target != capacity_) reallocate(target, size_);
  finish(change);
}

void array_storage::clear(stream_ref stream) { resize(nothing(), nullptr, stream); }

void array_storage::assign(element_source const& source, stream_ref stream) {
  box const new_size = extent_of(source.bytes, type_->size);
  work_queue const change = begin_change(stream);
  auto const construct_in = [&](array_storage& target) {
    copy_elements(*type_, element_op::copy_construct, target.queue(), target.part({}, new_size),
                  source);
    target.size_ = new_size;
  };
  if (has_room_for(new_size) && !overlap(elements(), source.bytes)) {
    destroy_elements();
    construct_in(*this);
  } else {
    array_storage fresh = empty_with_room(padded(new_size));
    construct_in(fresh);
    replace_with(std::move(fresh));
  }
  finish(change);
}

void array_storage::append(element_source const& source, stream_ref stream) {
  work_queue const change = begin_change(stream);
  box const added = extent_of(source.bytes, type_->size);
  box const new_size{1, 1, size_.width() + added.width()};
  element_source from = source;
  if (!has_room_for(new_size)) {
    std::byte const* const old_data = overlap(elements(), from.bytes) ? elements().data : nullptr;
    try {
      reallocate(larger_of(new_size, {1, 1, 2 * capacity_.width()}), size_);
    } catch (out_of_memory const&) {
      if (new_size.width() >= 2 * capacity_.width()) throw;
      reallocate(new_size, size_);
    }
    if (old_data != nullptr) from.bytes.data = elements().data + (from.bytes.data - old_data);
  }
  copy_elements(*type_, element_op::copy_construct, queue(), part({0, 0, size_.width()}, added),
                from);
  size_ = new_size;
  finish(change);
}

void array_storage::set_stream(stream_ref stream) {
  buffer_.continue_on(stream.is_none() ? stream_ref::legacy() : stream);
  waits_ = stream.is_none();
  finish(queue());
}

work_queue array_storage::begin_change(stream_ref stream) {
  buffer_.continue_on(stream);
  return queue().waiting(waits_ && stream.is_none());
}

work_queue array_storage::begin_read(stream_ref stream) const {
  work_queue const read = queue().on(stream);
  if (!is_empty(size_)) read.follow(queue());
  return read;
}

box array_storage::nothing() const noexcept { return {rank_ < 3 ? 1 : 0, rank_ < 2 ? 1 : 0, 0}; }

box array_storage::padded(box sizes) const {
  if (is_empty(sizes)) return nothing();
  if (rank_ > 1 && sizes.width() <= max_request) {
    sizes[width_axis] =
        align_up(sizes.width(), row_alignment / std::gcd(row_alignment, type_->size));
  }
  (void)bytes_for(sizes);  // so that an overflow throws before anything changes
  return sizes;
}

std::size_t array_storage::bytes_for(box capacity) const {
  std::size_t const row = checked_product(capacity.width(), type_->size);
  return checked_product(capacity.depth(), checked_product(capacity.height(), row));
}

bool array_storage::has_room_for(box sizes) const noexcept {
  return is_empty(sizes) || larger_of(sizes, capacity_) == capacity_;
}

region array_storage::part(box offset, box count) const noexcept {
  region const room{region::of(buffer_.data(), 0).data, capacity_.width() * type_->size,
                    capacity_.height(), capacity_.depth()};
  return room.part(offset.depth(), offset.height(), offset.width() * type_->size, count.depth(),
                   count.height(), count.width() * type_->size);
}

array_storage array_storage::empty_with_room(box capacity) const {
  array_storage fresh{*type_, rank_, buffer_.source()};
  fresh.waits_ = waits_;
  fresh.buffer_.resize(bytes_for(capacity));
  fresh.capacity_ = capacity;
  return fresh;
}

// What `outer` has and `inner` lacks is one box for each dimension.
void array_storage::run_outside(box inner, box outer, element_op op, void const* value) const {
  box count = outer;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    box offset;
    offset[axis] = inner[axis];
    count[axis] = outer[axis] - inner[axis];
    run(*type_, queue(), {op, part(offset, count), {}, value});
    count[axis] = inner[axis];
  }
}

void array_storage::reallocate(box new_capacity, box kept) {
  std::size_t const outermost = 3 - rank_;
  box extended = capacity_;
  extended[outermost] = std::max(capacity_[outermost], new_capacity[outermost]);
  if (type_->is_trivially_copyable && extended == new_capacity) {
    // No element changes its offset, so the buffer can grow without a copy.
    buffer_.resize(part({}, kept).span());
    buffer_.resize(bytes_for(new_capacity));
    capacity_ = new_capacity;
  } else {
    array_storage fresh = empty_with_room(new_capacity);
    run(*type_, fresh.queue(), {element_op::move_construct, fresh.part({}, kept), part({}, kept)});
    replace_with(std::move(fresh));
  }
  size_ = kept;
}

void array_storage::replace_with(array_storage&& fresh) {
  destroy_elements();
  *this = std::move(fresh);
}

void array_storage::destroy_elements() {
  run(*type_, queue(), {element_op::destroy, elements()});
  size_ = nothing();
}

void array_storage::retire_elements() noexcept {
  if (type_->is_trivially_destructible || is_empty(size_)) return;
  attempt({.report = "destroying an array's elements"}, [&] {
    destroy_elements();
    if (!queue().is_capturing()) queue().finish();
  });
}

// An array with no memory has no work, and may have no device yet.
void array_storage::finish(work_queue const& change) const {
  if (change.waits() && buffer_.capacity() != 0) queue().synchronize();
}

}  // namespace millpond::detail
