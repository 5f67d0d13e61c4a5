// Any bytes are refused with a cause, or give a script that can be played. Packing them, widening
// them, reading them in small pieces or converting them changes no row.

#include "fuzz/target.hpp"

#include "command/reader/read_log.hpp"
#include "command/reader/script_builder.hpp"
#include "log/writer/csv_text.hpp"

#include <fcntl.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

namespace millpond::test {
namespace {

using namespace detail;

/// So that a pipe holds all of any form of it.
constexpr std::size_t largest_input = 30'000;
constexpr int pipe_bytes = 1 << 20;

void make_standard_input(std::string_view bytes) {
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0 && fcntl(ends[1], F_SETPIPE_SZ, pipe_bytes) >= 0 &&
              write(ends[1], bytes.data(), bytes.size()) == std::ssize(bytes) &&
              dup2(ends[0], STDIN_FILENO) == STDIN_FILENO,
          "a pipe takes the input");
  for (int const end : ends) {
    if (end != STDIN_FILENO) close(end);
  }
}

struct reading final : row_sink {
  reading(std::string_view bytes, read_options const& options) {
    make_standard_input(bytes);
    rows.add_header();
    try {
      read_rows("-", *this, options);
      script = std::move(builder).finish();
    } catch (bad_log const& error) {
      cause = error.what();
      require(std::ranges::none_of(cause, [](unsigned char code) { return code < ' '; }),
              "a cause is one line, and safe to print", cause);
    }
  }

  void add(log_row const& row, std::size_t line) override {
    require(!row.time || (*row.time >= 0 && *row.time < microseconds_per_day),
            "a time is one of the day");
    require(row.device.value_or(0) >= 0, "a device's number is not negative");
    builder.add(row, line);
    rows.add(row);
  }
  void add_cut_row(std::size_t line) override { builder.add_cut_row(line); }

  [[nodiscard]] std::string outcome() const { return script ? std::string{rows.view()} : cause; }

  script_builder builder;
  csv_text rows;
  std::optional<log_script> script;
  std::string cause;
};

void check_tables(log_script const& script) {
  require(script.origins.size() == script.steps.size(), "each step has an origin");
  for (std::size_t index = 0; index < script.steps.size(); ++index) {
    require(script.steps[index].stream < script.streams.size() &&
                script.origins[index].context < script.contexts.size() &&
                script.context_of(index).thread < script.threads.size() &&
                script.context_of(index).label < script.labels.size(),
            "a step's stream, thread and label are listed");
    require(index == 0 ||
                (script.origins[index].microseconds >= script.origins[index - 1].microseconds &&
                 script.line_of(index) >= script.line_of(index - 1)),
            "times and lines never fall");
  }
  for (script_failure const& failure : script.failures) {
    require(
        failure.step < script.steps.size() && script.steps[failure.step].kind == step_kind::failure,
        "a failure has its step");
  }
}

void play(log_script const& script) {
  std::vector<std::size_t> held(script.slots);
  std::size_t live = 0;
  std::size_t peak = 0;
  std::size_t allocations = 0;
  for (step const& next : script.steps) {
    require(next.bytes != 0 && next.alignment() <= max_alignment, "a step can be asked for");
    if (next.kind == step_kind::failure) continue;
    require(held.at(next.slot) == (next.kind == step_kind::allocate ? 0 : next.bytes),
            "a slot holds one block, from its allocation to its free");
    if (next.kind == step_kind::allocate) {
      require(live + next.bytes > live, "the live bytes do not overflow");
      live += held[next.slot] = next.bytes;
      peak = std::max(peak, live);
      ++allocations;
    } else if (next.kind == step_kind::free) {
      live -= std::exchange(held[next.slot], 0);
    }
  }
  require(live == script.live_at_end_bytes && peak == script.peak_live_bytes &&
              allocations == script.addresses.size(),
          "the totals are those of the steps");
}

std::string gzipped(std::string_view bytes) {
  constexpr int smallest_gzip_window = 16 + 9;
  std::string packed(2 * bytes.size() + 64, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef const*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = static_cast<uInt>(packed.size())};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, smallest_gzip_window, 1, Z_DEFAULT_STRATEGY);
  require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "zlib packs the input");
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string in_another_form(std::string_view bytes) {
  if (bytes.starts_with("\x1f\x8b")) return std::string{bytes};
  bool const is_ascii = std::ranges::all_of(bytes, [](unsigned char code) { return code < 0x80; });
  if (!is_ascii || bytes.size() % 2 == 0) return gzipped(bytes);
  std::string wide = "\xff\xfe";
  for (char const letter : bytes) wide += {letter, '\0'};
  return wide;
}

void check(std::string_view bytes) {
  // Small pieces cost less to allocate, and put their edges all over the input.
  read_options const usual{.device = bytes.size() % 5 == 0 ? std::optional{0} : std::nullopt,
                           .piece_bytes = 4096};
  reading const first{bytes, usual};
  reading const second{in_another_form(bytes),
                       {.device = usual.device, .piece_bytes = 32 + bytes.size() % 61}};
  // Which of two faults is met first may depend on the pieces.
  require(first.script.has_value() == second.script.has_value() &&
              (!first.script || first.outcome() == second.outcome()),
          "another form gives the same rows", first.outcome() + "\n" + second.outcome());
  if (!first.script) return;
  check_tables(*first.script);
  play(*first.script);

  if (first.rows.view().size() > pipe_bytes) return;
  std::string const converted = reading{first.rows.view(), usual}.outcome();
  require(converted == first.outcome(), "a converted log gives the same rows",
          first.outcome() + "\n" + converted);
}

}  // namespace
}  // namespace millpond::test

int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  if (size > millpond::test::largest_input) return -1;
  millpond::test::check({reinterpret_cast<char const*>(data), size});
  return 0;
}
