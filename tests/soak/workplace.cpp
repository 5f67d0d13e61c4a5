#include "soak/workplace.hpp"

#include "ordering/captures.hpp"
#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>

namespace millpond::test {

std::optional<marked_block> workplace::make(stream_ref stream, std::size_t bytes) {
  if (!budget.admit(bytes)) {
    forget_released_graphs();
    return std::nullopt;
  }
  outcome got = try_allocate(stream, bytes);
  if (got.data == nullptr && got.met_capture) {
    ++excused_shortages;
    std::scoped_lock const no_capture{capture_turn};
    got = try_allocate(stream, bytes);
  }
  if (got.data == nullptr) {
    ++false_shortages;
    note_error(got.refusal.c_str());
  }
  return mark(stream, got.data, bytes);
}

std::optional<marked_block> workplace::make_in_capture(stream_ref stream, std::size_t bytes) {
  if (!budget.admit(bytes)) return std::nullopt;
  void* const data = try_allocate(stream, bytes).data;
  if (data == nullptr) ++excused_shortages;
  return mark(stream, data, bytes);
}

void workplace::drop(stream_ref stream, marked_block const& block, detail::graph_hold_ptr hold) {
  check(stream, block.data, block.bytes, block.value);
  count_live(0, block.bytes);
  resource_.deallocate(stream, block.data, block.bytes);
  if (!hold) return budget.remove(block.data, block.bytes);
  std::scoped_lock const lock{mutex_};
  in_graphs_.emplace_back(block, std::move(hold));
}

void workplace::post(stream_ref stream, marked_block const& block) {
  detail::fence written = detail::fence::after({0, stream});
  std::scoped_lock const lock{mutex_};
  posted_.emplace_back(block, std::move(written));
}

std::optional<marked_block> workplace::collect(stream_ref stream) {
  std::unique_lock lock{mutex_};
  if (posted_.empty()) return std::nullopt;
  auto const [block, written] = posted_.front();
  posted_.pop_front();
  lock.unlock();
  written.wait_on({0, stream});
  return block;
}

detail::graph_hold_ptr workplace::begin_known_capture(stream_ref stream) {
  std::scoped_lock const no_new_requests{gate_};
  std::scoped_lock const no_requests{requests_};
  begin_capture(stream);
  is_capturing_ = true;
  return detail::observe_capture({0, stream}).value_or(detail::capture{}).hold;
}

graph workplace::end_known_capture(stream_ref stream) {
  graph made = end_capture(stream);
  is_capturing_ = false;
  ++graphs;
  return made;
}

void workplace::note_error(char const* message) {
  std::scoped_lock const lock{mutex_};
  errors.emplace_back(message);
}

void workplace::clear() {
  while (auto const block = collect(stream_ref::legacy())) drop(stream_ref::legacy(), *block);
  finish_all_work();
  forget_released_graphs();
}

void workplace::take_the_whole_cap() {
  outcome const got = try_allocate(stream_ref::none(), soak_cap);
  if (got.data != nullptr) return resource_.deallocate_sync(got.data, soak_cap);
  ++false_shortages;
  note_error(got.refusal.c_str());
}

workplace::outcome workplace::try_allocate(stream_ref stream, std::size_t bytes) {
  std::unique_lock at_gate{gate_};
  std::shared_lock const request{requests_};
  at_gate.unlock();
  bool const met_capture = is_capturing_;
  try {
    return {resource_.allocate(stream, bytes)};
  } catch (out_of_memory const& error) {
    return {nullptr, met_capture, error.what()};
  }
}

std::optional<marked_block> workplace::mark(stream_ref stream, void* data, std::size_t bytes) {
  if (data == nullptr) {
    budget.cancel(bytes);
    return std::nullopt;
  }
  budget.place(data, bytes);
  count_live(bytes, 0);
  marked_block const block{data, bytes, static_cast<std::uint8_t>(1 + (++blocks % 255))};
  write(stream, data, bytes, block.value);
  return block;
}

void workplace::count_live(std::size_t added, std::size_t removed) {
  std::scoped_lock const lock{mutex_};
  live_ = live_ + added - removed;
  if (live_ > peak_live) peak_live = live_;
}

void workplace::forget_released_graphs() {
  std::scoped_lock const lock{mutex_};
  std::erase_if(in_graphs_, [this](auto const& each) {
    bool const is_released = each.second->is_released();
    if (is_released) budget.remove(each.first.data, each.first.bytes);
    return is_released;
  });
}

}  // namespace millpond::test
