#pragma once

#include "command/reader/call_stack_table.hpp"
#include "command/reader/pickle.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

namespace millpond::detail {

enum class trace_action : std::uint8_t { allocate, free, failure, reserve, release };

struct trace_entry {
  pickle::value address;  ///< For a failure, the device's free bytes.
  pickle::value size;
  pickle::value stream;
  std::uint64_t microseconds;
  std::uint32_t call_stack;
  trace_action action;
};

/// Packs a snapshot's frames, stacks and trace entries as they are read. As Python's values they
/// would take many times the size of the file.
class snapshot_objects final : public pickle::hook {
 public:
  using value = pickle::value;

  snapshot_objects(pickle& values, call_stack_table& stacks) : values_{values}, stacks_{stacks} {}

  std::optional<value> replace(pickle::kind type, std::span<value const> contents) override;

  /// Null for what is no entry, or an event that changes no figure.
  [[nodiscard]] trace_entry const* entry(value item) const noexcept;
  /// Of a list of frames.
  [[nodiscard]] static std::uint32_t call_stack(value frames) noexcept;

 private:
  [[nodiscard]] std::optional<value> pack_stack(std::span<value const> frames);
  [[nodiscard]] value pack_frame(std::span<value const> fields);
  [[nodiscard]] value pack_entry(std::span<value const> fields);

  pickle& values_;
  call_stack_table& stacks_;
  std::deque<trace_entry> entries_;
  absl::flat_hash_map<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>, value> frames_;
  std::vector<std::uint32_t> frame_numbers_;

  value action_ = values_.make_text("action");
  value address_ = values_.make_text("addr");
  value device_free_ = values_.make_text("device_free");
  value size_ = values_.make_text("size");
  value stream_ = values_.make_text("stream");
  value time_ = values_.make_text("time_us");
  value frame_list_ = values_.make_text("frames");
  value file_ = values_.make_text("filename");
  value function_ = values_.make_text("name");
  value line_ = values_.make_text("line");
};

}  // namespace millpond::detail
