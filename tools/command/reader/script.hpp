#pragma once

#include "command/reader/call_stack_table.hpp"
#include "log/row.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

namespace millpond::detail {

enum class step_kind : std::uint8_t {
  allocate,
  free,
  failure,     ///< A request that failed in the log. It has no slot.
  record_use,  ///< Comes just before the block's free.
};

/// One call, with nothing left to look up by address. A free has its allocation's size and
/// alignment.
struct step {
  std::size_t bytes;  ///< Never zero.
  /// Where a player keeps the block, below `log_script::slots`. A free gives its slot up for reuse.
  std::uint32_t slot;
  std::uint32_t stream : 24;  ///< In `log_script::streams`.
  std::uint32_t alignment_log2 : 5;
  step_kind kind : 3;

  [[nodiscard]] std::size_t alignment() const noexcept { return std::size_t{1} << alignment_log2; }
};

/// What a step needs only for people, kept apart so that timed loops do not read it.
struct step_origin {
  std::uint64_t microseconds : 42;  ///< Since the first row. It never falls.
  std::uint64_t context : 22;       ///< In `log_script::contexts`.
};

struct call_context {
  std::uint32_t thread;      ///< In `log_script::threads`.
  std::uint32_t label;       ///< In `log_script::labels`.
  std::uint32_t call_stack;  ///< In `log_script::call_stacks`.
};

enum class stream_kind : std::uint8_t {
  legacy,
  per_thread,   ///< One entry for each thread that used its own.
  synchronous,  ///< Stands for `allocate_sync` and `deallocate_sync`.
  created,
};

struct script_stream {
  stream_kind kind;
  logged_stream logged;
  std::uint32_t thread;  ///< The first to use it.
};

struct script_failure {
  std::size_t step;
  std::size_t live;  ///< Bytes.
  failure_facts facts;
  std::string stack;
};

/// How often something odd was met, and where first.
struct oddity {
  std::size_t count = 0;
  std::size_t first_line = 0;

  void add(std::size_t line) noexcept {
    if (count++ == 0) first_line = line;
  }
};

struct log_oddities {
  oddity unmatched_frees;   ///< Of blocks that the log never allocated. Left out.
  oddity missing_frees;     ///< A live address was allocated again. A free is put in before.
  oddity wrong_size_frees;  ///< Freed with the allocation's size.
  oddity other_lines;       ///< That are no rows, as of another program's output. Left out.
  oddity cut_rows;          ///< The last, if the writer was killed in it. Left out.
  oddity unreadable_times;  ///< Given the time of the row before.
  oddity backward_times;    ///< Within one thread. Given the time of the row before.
};

/// A whole log, ready to replay, in 28 bytes a row. Unlike a vector, a deque does not hold two
/// copies as it grows.
struct log_script {
  std::deque<step> steps;
  std::deque<step_origin> origins;  ///< One for each step.
  std::deque<address> addresses;    ///< As logged, one for each `allocate` step.
  std::size_t slots = 0;

  std::vector<script_stream> streams;
  std::vector<std::uint64_t> threads;  ///< As logged.
  std::vector<std::string> labels;     ///< The first is the empty one.
  call_stack_table call_stacks;
  std::vector<call_context> contexts;
  std::vector<script_failure> failures;
  std::string stack;  ///< The last one in force, if the log tells.
  std::optional<int> device;

  /// This many steps, at the start, allocate blocks that were live before the record began.
  std::size_t older_steps = 0;
  std::size_t dropped_calls = 0;           ///< At least. Not zero if the record starts late.
  std::deque<std::size_t> dropped_before;  ///< How many of those came before each older step.

  std::size_t rows = 0;
  std::size_t allocations = 0;  ///< Those of zero bytes too, though they have no step.
  std::size_t peak_live_bytes = 0;
  std::size_t peak_step = 0;  ///< The first to reach the peak.
  std::size_t live_at_end_bytes = 0;
  log_oddities oddities;

  /// From this step on, steps and lines rise together.
  struct line_mark {
    std::uint32_t step;
    std::uint32_t line;
  };
  std::deque<line_mark> line_marks;

  /// Counted from 1, as an editor does. For a PyTorch snapshot, the entry of the trace, or zero
  /// for a block that is older.
  [[nodiscard]] std::size_t line_of(std::size_t step) const;
  [[nodiscard]] call_context context_of(std::size_t step) const {
    return contexts[origins[step].context];
  }
};

}  // namespace millpond::detail
