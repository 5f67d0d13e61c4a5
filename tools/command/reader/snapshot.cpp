#include "command/reader/snapshot.hpp"

#include "command/reader/call_site.hpp"
#include "command/reader/pickle.hpp"
#include "command/reader/snapshot_objects.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

using value = pickle::value;

std::optional<std::uint64_t> integer(value item) {
  return item.type == pickle::kind::integer ? std::optional{std::uint64_t{item.number}}
                                            : std::nullopt;
}

/// What an entry added to the allocator's reserved bytes, modulo 2^64.
std::size_t growth_of(trace_entry const& entry) {
  std::size_t const size = integer(entry.size).value_or(0);
  if (entry.action == trace_action::reserve) return size;
  return entry.action == trace_action::release ? -size : 0;
}

class snapshot_reader {
 public:
  snapshot_reader(input& source, row_sink& sink) : sink_{sink} {
    value const root = values_.read(source, objects_);
    value const traces = values_.find(root, "device_traces");
    value const segments = root.type == pickle::kind::list ? root : values_.find(root, "segments");
    traces_ = values_.items(traces);
    segments_ = values_.items(segments);
    bool const are_segments = std::ranges::all_of(
        segments_, [&](value each) { return integer_in(each, "total_size").has_value(); });
    if (!are_segments ||
        (traces.type != pickle::kind::list && segments.type != pickle::kind::list)) {
      throw bad_log{
          "the pickle has neither device_traces nor segments, so it is no PyTorch memory snapshot"};
    }
  }

  void read(std::optional<int> wanted) {
    choose_device(wanted);
    read_segments();
    walk_back();
    add_older_blocks();
    for (std::size_t line = 1; line <= trace_.size(); ++line) {
      trace_entry const* const entry = objects_.entry(trace_[line - 1]);
      if (entry == nullptr) continue;
      reserved_ += growth_of(*entry);
      if (is_call(entry)) add(*entry, line);
    }
  }

 private:
  [[nodiscard]] static bool is_call(trace_entry const* entry) noexcept {
    return entry != nullptr && entry->action != trace_action::reserve &&
           entry->action != trace_action::release;
  }
  [[nodiscard]] std::optional<std::uint64_t> integer_in(value dict, std::string_view key) const {
    return integer(values_.find(dict, key));
  }
  [[nodiscard]] int device_of(value segment) const {
    return static_cast<std::uint16_t>(integer_in(segment, "device").value_or(0));
  }

  void choose_device(std::optional<int> wanted) {
    std::set<int> traced;
    for (std::size_t device = 0; device < traces_.size(); ++device) {
      if (!values_.items(traces_[device]).empty()) traced.insert(static_cast<int>(device));
    }
    std::set<int> used = traced;
    for (value const segment : segments_) used.insert(device_of(segment));
    if (used.empty()) {
      throw bad_log{
          "the snapshot has no trace and no memory: call "
          "torch.cuda.memory._record_memory_history() before the work"};
    }
    std::set<int> const& likely = traced.empty() ? used : traced;
    if (wanted ? !used.contains(*wanted) : likely.size() > 1) {
      throw bad_log{"choose a device with --log-device: the snapshot has " +
                    absl::StrJoin(used, ", ")};
    }
    device_ = wanted.value_or(*likely.begin());
    if (traced.contains(device_))
      trace_ = values_.items(traces_[static_cast<std::size_t>(device_)]);
  }

  /// What was held when the snapshot was taken. Before PyTorch 2.1 a block has no address, and its
  /// frames are in its `history`.
  void read_segments() {
    for (value const segment : segments_) {
      if (device_of(segment) != device_) continue;
      reserved_ += integer_in(segment, "total_size").value_or(0);
      address next = integer_in(segment, "address").value_or(0);
      for (value const block : values_.items(values_.find(segment, "blocks"))) {
        address const at = integer_in(block, "address").value_or(next);
        std::size_t const size = integer_in(block, "size").value_or(0);
        next = at + size;
        if (values_.text(values_.find(block, "state")) != "active_allocated") continue;
        std::span<value const> const history = values_.items(values_.find(block, "history"));
        value const request = history.empty() ? block : history.front();
        std::size_t const requested =
            integer_in(request, history.empty() ? "requested_size" : "real_size").value_or(0);
        live_[at] = {.address = {pickle::kind::integer, at},
                     .size = {pickle::kind::integer, requested != 0 ? requested : size},
                     .stream = {pickle::kind::integer, integer_in(segment, "stream").value_or(0)},
                     .call_stack = snapshot_objects::call_stack(values_.find(request, "frames"))};
      }
    }
  }

  /// Undoes the trace, which leaves what was held when it began.
  void walk_back() {
    for (std::size_t line = trace_.size(); line > 0; --line) {
      trace_entry const* const entry = objects_.entry(trace_[line - 1]);
      if (entry == nullptr) continue;
      reserved_ -= growth_of(*entry);
      if (!is_call(entry)) continue;
      check(*entry, line);
      has_calls_ = true;
      start_ = entry->microseconds;
      if (entry->action == trace_action::allocate) live_.erase(address{entry->address.number});
      if (entry->action == trace_action::free) {
        // A free's frames tell where the block ended, and not where it came from.
        live_[address{entry->address.number}] = {entry->address, entry->size, entry->stream};
      }
    }
  }

  static void check(trace_entry const& entry, std::size_t line) {
    auto const require = [&](value field, char const* key) {
      if (integer(field)) return;
      throw bad_log{
          absl::StrCat("entry ", line, " of the trace has no whole number for \"", key, "\"")};
    };
    if (entry.action != trace_action::failure) require(entry.address, "addr");
    require(entry.size, "size");
    require(entry.stream, "stream");
  }

  void add_older_blocks() {
    std::vector<trace_entry> blocks;
    blocks.reserve(live_.size());
    for (auto const& each : live_) blocks.push_back(each.second);
    std::ranges::sort(blocks, {}, [](auto const& block) { return address{block.address.number}; });
    for (trace_entry& block : blocks) {
      block.microseconds = start_;
      follows_older_blocks_ = !has_calls_ && &block == &blocks.back();
      add(block, 0);
    }
    follows_older_blocks_ = !blocks.empty();
  }

  void add(trace_entry const& entry, std::size_t line) {
    log_row row;
    if (entry.action == trace_action::failure) {
      row.action = log_action::failure;
      row.failure.device_free = integer(entry.address);
      if (reserved_ <= max_request) row.failure.reserved = reserved_;
    } else {
      row.action = entry.action == trace_action::free ? log_action::free : log_action::allocate;
      row.pointer = entry.address.number;
    }
    row.size = entry.size.number;
    row.stream.handle = entry.stream.number;
    row.time = static_cast<std::int64_t>(entry.microseconds % microseconds_per_day);
    row.day =
        static_cast<std::uint32_t>((std::max(entry.microseconds, start_) / microseconds_per_day) -
                                   start_ / microseconds_per_day);
    row.device = device_;
    // A snapshot does not tell how many calls came before its trace.
    row.dropped_calls = std::exchange(follows_older_blocks_, false) ? 1 : 0;
    std::uint32_t const stack = entry.action == trace_action::free ? 0 : entry.call_stack;
    row.label = label_of(stack);
    sink_.add_with_call_stack(row, line, stack);
  }

  /// The call site, if that is a line of Python.
  std::string_view label_of(std::uint32_t stack) {
    auto const [known, is_new] = labels_.try_emplace(stack);
    if (is_new && stack != call_stack_table::none) {
      stack_frame const& own = sink_.call_stacks.frame(sites_.find(stack).own);
      if (is_python(own)) known->second = values_.make_text(describe(own));
    }
    return values_.text(known->second);
  }

  row_sink& sink_;
  pickle values_;
  snapshot_objects objects_{values_, sink_.call_stacks};
  std::span<value const> traces_;
  std::span<value const> segments_;

  int device_ = 0;
  std::span<value const> trace_;
  bool has_calls_ = false;
  std::uint64_t start_ = 0;  // the time of the first call
  absl::flat_hash_map<address, trace_entry> live_;
  std::size_t reserved_ = 0;
  bool follows_older_blocks_ = false;
  call_site_finder sites_{sink_.call_stacks};
  absl::flat_hash_map<std::uint32_t, value> labels_;
};

}  // namespace

void read_snapshot(input& source, std::optional<int> device, row_sink& sink) {
  snapshot_reader{source, sink}.read(device);
}

}  // namespace millpond::detail
