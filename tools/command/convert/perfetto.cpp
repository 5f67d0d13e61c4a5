#include "command/convert/convert.hpp"
#include "command/convert/protobuf.hpp"
#include "command/output/words.hpp"
#include "command/study/block_paths.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <vector>

namespace millpond::command {
namespace {

// The fields and values of Perfetto's perfetto_trace.proto, by message.
constexpr unsigned trace_packet = 1;
namespace packet {
constexpr unsigned clock_snapshot = 6, timestamp = 8, sequence_id = 10, track_event = 11,
                   interned_data = 12, sequence_flags = 13, state_cleared = 1, profile = 37,
                   track_descriptor = 60;
}
namespace snapshot {
constexpr unsigned clocks = 1, clock_id = 1, timestamp = 2, monotonic_coarse = 4, boot_time = 6;
}
namespace track {
constexpr unsigned uuid = 1, name = 2, process = 3, parent_uuid = 5, counter = 8, process_pid = 1,
                   process_name = 6, counter_unit = 3, unit_bytes = 3;
}
namespace event {
constexpr unsigned type = 9, track_uuid = 11, name = 23, counter_value = 30, instant = 3,
                   counter = 4;
}
namespace interned {
constexpr unsigned function_names = 5, frames = 6, callstacks = 7, mapping_paths = 17,
                   mappings = 19, iid = 1, text = 2, frame_name_id = 2, frame_mapping_id = 3,
                   frame_address = 4, callstack_frame_ids = 2, mapping_path_ids = 7;
}
namespace profile {
constexpr unsigned process_dumps = 5, index = 7;
}
namespace dump {
constexpr unsigned pid = 1, samples = 2, timestamp = 9, heap_name = 11, callstack_id = 1,
                   allocated = 2, freed = 3, allocations = 5, frees = 6;
}

constexpr std::uint64_t process_id = 1;
constexpr std::uint64_t process_track = 1;
constexpr std::uint64_t moments_track = 2;
constexpr std::uint64_t live_track = 3;
constexpr std::size_t most_site_tracks = 8;

class trace_writer {
 public:
  trace_writer(loaded_log const& log, output_file& file)
      : log_{log}, script_{log.script}, file_{file} {}

  void write() {
    list_stacks();
    describe_tracks();
    std::set<std::size_t> dumps{steps_to_peak(script_), script_.steps.size()};
    if (!script_.failures.empty()) dumps.insert(script_.failures.back().step + 1);
    std::vector<std::uint32_t> site_by_slot(script_.slots);
    std::vector<std::size_t> held(log_.sites.size());
    std::size_t live = 0;
    for (std::size_t index = 0; index < script_.steps.size(); ++index) {
      step const next = script_.steps[index];
      // Calls within one microsecond keep their order.
      now_ = std::max(now_ + 1, std::uint64_t{script_.origins[index].microseconds} * 1000);
      if (next.kind == step_kind::allocate) site_by_slot[next.slot] = log_.site_of(index);
      if (std::size_t const growth = growth_of(next); growth != 0) {
        std::uint32_t const site = site_by_slot[next.slot];
        count(live_track, live += growth);
        if (site_tracks_[site] != 0) count(site_tracks_[site], held[site] += growth);
      }
      if (next.kind == step_kind::failure) mark("out of memory: " + format_bytes(next.bytes));
      if (index + 1 == steps_to_peak(script_)) mark("peak");
      if (dumps.contains(index + 1)) dump_heap(index + 1);
    }
  }

 private:
  void send(unsigned field, message const& content, message whole = {}) {
    whole.add(packet::timestamp, now_).add(packet::sequence_id, 1).add(field, content);
    file_.write(message{}.add(trace_packet, whole).bytes());
  }
  void count(std::uint64_t uuid, std::size_t bytes) {
    send(packet::track_event, message{}
                                  .add(event::type, event::counter)
                                  .add(event::track_uuid, uuid)
                                  .add(event::counter_value, bytes));
  }
  void mark(std::string const& name) {
    send(packet::track_event, message{}
                                  .add(event::type, event::instant)
                                  .add(event::track_uuid, moments_track)
                                  .add(event::name, name));
  }

  void describe_track(std::uint64_t uuid, std::string const& name) {
    message described;
    described.add(track::uuid, uuid).add(track::parent_uuid, process_track).add(track::name, name);
    if (uuid != moments_track)
      described.add(track::counter, message{}.add(track::counter_unit, track::unit_bytes));
    send(packet::track_descriptor, described);
  }

  void describe_tracks() {
    // Heap profiles are timed by a clock of their own.
    message clocks;
    for (unsigned const clock : {snapshot::boot_time, snapshot::monotonic_coarse}) {
      clocks.add(snapshot::clocks,
                 message{}.add(snapshot::clock_id, clock).add(snapshot::timestamp, now_));
    }
    send(packet::clock_snapshot, clocks);
    message process;
    process.add(track::process_pid, process_id).add(track::process_name, printable(log_.name));
    send(packet::track_descriptor,
         message{}.add(track::uuid, process_track).add(track::process, process));
    describe_track(moments_track, "peak and failures");
    describe_track(live_track, "live bytes");
    std::uint64_t uuid = live_track;
    for (holder const& group : survey(log_, steps_to_peak(script_), most_site_tracks).largest) {
      std::uint32_t const site = log_.site_of(group.first_step);
      if (site == site_table::unnamed) continue;
      site_tracks_[site] = ++uuid;
      describe_track(uuid, "live bytes of " + printable(log_.sites[site].name));
    }
  }

  /// A stack's id is its path's number plus one, and so is a frame's.
  void list_stacks() {
    constexpr std::uint64_t mapping = 1;
    message out;
    out.add(interned::mapping_paths,
            message{}.add(interned::iid, mapping).add(interned::text, "gpu"));
    out.add(interned::mappings,
            message{}.add(interned::iid, mapping).add(interned::mapping_path_ids, mapping));
    std::vector<bool> is_listed(paths_.frame_count());
    for (std::size_t path = 0; path < paths_.count(); ++path) {
      message stack;
      stack.add(interned::iid, path + 1);
      for (std::uint32_t const frame : paths_.frames(path) | std::views::reverse) {
        std::uint64_t const id = frame + 1;
        stack.add(interned::callstack_frame_ids, id);
        if (is_listed[frame]) continue;
        is_listed[frame] = true;
        out.add(
            interned::function_names,
            message{}.add(interned::iid, id).add(interned::text, printable(paths_.name(frame))));
        out.add(interned::frames, message{}
                                      .add(interned::iid, id)
                                      .add(interned::frame_name_id, id)
                                      .add(interned::frame_mapping_id, mapping)
                                      .add(interned::frame_address, id));
      }
      out.add(interned::callstacks, stack);
    }
    send(packet::interned_data, out, message{}.add(packet::sequence_flags, packet::state_cleared));
  }

  /// It counts from the start of the log.
  void dump_heap(std::size_t done) {
    message heap;
    heap.add(dump::pid, process_id).add(dump::timestamp, now_).add(dump::heap_name, "gpu");
    std::vector<block_paths::totals> const totals = paths_.after(done);
    for (std::size_t path = 0; path < totals.size(); ++path) {
      auto const& [allocated, live] = totals[path];
      if (allocated.count == 0) continue;
      heap.add(dump::samples, message{}
                                  .add(dump::callstack_id, path + 1)
                                  .add(dump::allocated, allocated.bytes)
                                  .add(dump::freed, allocated.bytes - live.bytes)
                                  .add(dump::allocations, allocated.count)
                                  .add(dump::frees, allocated.count - live.count));
    }
    send(packet::profile,
         message{}.add(profile::process_dumps, heap).add(profile::index, dump_count_++));
  }

  loaded_log const& log_;
  log_script const& script_;
  output_file& file_;
  block_paths paths_{log_};
  std::vector<std::uint64_t> site_tracks_ = std::vector<std::uint64_t>(log_.sites.size());
  std::uint64_t now_ = 0;  // nanoseconds
  std::uint64_t dump_count_ = 0;
};

}  // namespace

void write_perfetto(loaded_log const& log, output_file& file) { trace_writer{log, file}.write(); }

}  // namespace millpond::command
