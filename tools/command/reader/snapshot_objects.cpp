#include "command/reader/snapshot_objects.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <string>
#include <string_view>

namespace millpond::detail {
namespace {

using value = pickle::value;

/// In the low two bits of an object's number.
enum class object_kind : std::uint8_t { frame, stack, entry };

value make_object(object_kind kind, std::size_t index) noexcept {
  return {pickle::kind::object, index << 2U | static_cast<unsigned>(kind)};
}
bool is_a(object_kind kind, value item) noexcept {
  return item.type == pickle::kind::object && (item.number & 3U) == static_cast<unsigned>(kind);
}
std::uint32_t index_of(value object) noexcept {
  return static_cast<std::uint32_t>(object.number >> 2U);
}
std::uint64_t integer_or_zero(value item) noexcept {
  return item.type == pickle::kind::integer ? item.number : 0;
}

std::optional<trace_action> action_named(std::string_view name) {
  if (name == "alloc") return trace_action::allocate;
  if (name == "free_requested" || name == "free") return trace_action::free;
  if (name == "oom") return trace_action::failure;
  if (name == "segment_alloc" || name == "segment_map") return trace_action::reserve;
  if (name == "segment_free" || name == "segment_unmap") return trace_action::release;
  return std::nullopt;
}

}  // namespace

std::optional<value> snapshot_objects::replace(pickle::kind type, std::span<value const> contents) {
  if (contents.empty()) return std::nullopt;
  if (type == pickle::kind::list) return pack_stack(contents);
  if (pickle::find(contents, file_).type == pickle::kind::text) return pack_frame(contents);
  if (pickle::find(contents, action_).type == pickle::kind::text) return pack_entry(contents);
  return std::nullopt;
}

std::optional<value> snapshot_objects::pack_stack(std::span<value const> frames) {
  constexpr std::size_t most_frames = 1024;
  frame_numbers_.clear();
  for (value const frame : frames.first(std::min(frames.size(), most_frames))) {
    if (!is_a(object_kind::frame, frame)) return std::nullopt;
    frame_numbers_.push_back(index_of(frame));
  }
  return make_object(object_kind::stack, stacks_.add_stack(frame_numbers_));
}

value snapshot_objects::pack_frame(std::span<value const> fields) {
  constexpr std::size_t longest_text = 4096;
  value const file = pickle::find(fields, file_);
  value const function = pickle::find(fields, function_);
  std::uint64_t const line =
      std::min<std::uint64_t>(integer_or_zero(pickle::find(fields, line_)), INT_MAX);
  auto const [known, is_new] = frames_.try_emplace(
      {std::bit_cast<std::uint64_t>(file), std::bit_cast<std::uint64_t>(function), line});
  if (is_new) {
    auto const text = [&](value name) {
      std::string_view const whole = values_.text(name);
      return std::string{whole == "??" ? "" : whole.substr(0, longest_text)};
    };
    known->second =
        make_object(object_kind::frame,
                    stacks_.add_frame({text(function), text(file), static_cast<int>(line)}));
  }
  return known->second;
}

value snapshot_objects::pack_entry(std::span<value const> fields) {
  auto const field = [&](value key) { return pickle::find(fields, key); };
  std::optional<trace_action> const action = action_named(values_.text(field(action_)));
  if (!action) return {};
  entries_.push_back({field(action == trace_action::failure ? device_free_ : address_),
                      field(size_), field(stream_), integer_or_zero(field(time_)),
                      call_stack(field(frame_list_)), *action});
  return make_object(object_kind::entry, entries_.size() - 1);
}

trace_entry const* snapshot_objects::entry(value item) const noexcept {
  return is_a(object_kind::entry, item) ? &entries_[index_of(item)] : nullptr;
}

std::uint32_t snapshot_objects::call_stack(value frames) noexcept {
  return is_a(object_kind::stack, frames) ? index_of(frames) : call_stack_table::none;
}

}  // namespace millpond::detail
