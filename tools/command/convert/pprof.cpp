#include "command/convert/convert.hpp"
#include "command/convert/protobuf.hpp"
#include "command/output/words.hpp"
#include "command/reader/call_site.hpp"
#include "command/study/block_paths.hpp"

#include <absl/container/flat_hash_map.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

namespace millpond::command {
namespace {

// The fields of pprof's profile.proto, by message.
namespace profile {
constexpr unsigned sample_type = 1, sample = 2, mapping = 3, location = 4, function = 5,
                   string_table = 6, duration_nanos = 10, default_sample_type = 14;
}
namespace value_type {
constexpr unsigned type = 1, unit = 2;
}
namespace sample {
constexpr unsigned location_id = 1, value = 2, label = 3, label_key = 1, label_text = 2;
}
namespace mapping {
constexpr unsigned id = 1, has_functions = 7;
}
namespace location {
constexpr unsigned id = 1, mapping_id = 2, line = 4, line_function_id = 1, line_number = 2;
}
namespace function {
constexpr unsigned id = 1, name = 2, filename = 4;
}

void write_gzipped(std::string_view bytes, output_file& file) {
  constexpr int gzip_window = 16 + MAX_WBITS;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc{};
  std::unique_ptr<z_stream, int (*)(z_stream*)> const end{&stream, &deflateEnd};
  std::string packed(1_MiB, '\0');
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_in = reinterpret_cast<Bytef const*>(bytes.data()) + stream.total_in;
    stream.avail_in = static_cast<uInt>(std::min(bytes.size() - stream.total_in, 1_MiB));
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    status = deflate(&stream, stream.total_in == bytes.size() ? Z_FINISH : Z_NO_FLUSH);
    file.write({packed.data(), packed.size() - stream.avail_out});
  }
}

class profile_writer {
 public:
  explicit profile_writer(loaded_log const& log) : paths_{log} {
    log_script const& script = log.script;
    text("");
    auto const at_end = paths_.after(script.steps.size());
    add_columns("alloc", at_end, &block_paths::totals::allocated);
    add_columns("inuse", at_end, &block_paths::totals::live);
    add_columns("peak", paths_.after(steps_to_peak(script)), &block_paths::totals::live);
    if (!script.failures.empty())
      add_columns("failure", paths_.after(script.failures.back().step), &block_paths::totals::live);
    out_.add(profile::default_sample_type, text("peak_space"));
    if (!script.steps.empty())
      out_.add(profile::duration_nanos, std::uint64_t{script.origins.back().microseconds} * 1000);
    // This tells pprof that there is no program to look names up in.
    out_.add(profile::mapping, message{}.add(mapping::id, 1).add(mapping::has_functions, 1));
    for (std::size_t path = 0; path < paths_.count(); ++path) {
      if (at_end[path].allocated.count != 0) add_sample(path);
    }
  }

  [[nodiscard]] std::string_view bytes() const noexcept { return out_.bytes(); }

 private:
  std::size_t text(std::string const& words) {
    auto const [known, is_new] = texts_.try_emplace(words, texts_.size());
    if (is_new) out_.add(profile::string_table, printable(words));
    return known->second;
  }

  void add_columns(std::string const& name, std::vector<block_paths::totals> const& totals,
                   tally block_paths::totals::* part) {
    for (auto const& [ending, unit] : {std::pair{"_objects", "count"}, {"_space", "bytes"}}) {
      out_.add(
          profile::sample_type,
          message{}.add(value_type::type, text(name + ending)).add(value_type::unit, text(unit)));
    }
    std::vector<tally>& column = columns_.emplace_back();
    for (block_paths::totals const& each : totals) column.push_back(each.*part);
  }

  void add_sample(std::size_t path) {
    message entry;
    for (std::uint32_t const frame : paths_.frames(path))
      entry.add(sample::location_id, location_of(frame));
    for (std::vector<tally> const& column : columns_)
      entry.add(sample::value, column[path].count).add(sample::value, column[path].bytes);
    if (std::string const& label = paths_.label(path); !label.empty()) {
      entry.add(
          sample::label,
          message{}.add(sample::label_key, text("label")).add(sample::label_text, text(label)));
    }
    out_.add(profile::sample, entry);
  }

  std::size_t location_of(std::size_t number) {
    std::size_t const id = number + 1;
    if (is_written_[number]) return id;
    is_written_[number] = true;
    stack_frame const& frame = paths_.frame(number);
    std::string name = paths_.is_call(number) ? detail::short_function(frame) : frame.function;
    if (name.empty()) name = detail::describe(frame);
    // pprof merges functions by name, and Python's are named within their files.
    if (detail::is_python(frame)) name = detail::short_file(frame) + ":" + name;
    out_.add(profile::function, message{}
                                    .add(function::id, id)
                                    .add(function::name, text(name))
                                    .add(function::filename, text(frame.file)));
    message line;
    line.add(location::line_function_id, id)
        .add(location::line_number, static_cast<std::uint64_t>(frame.line));
    out_.add(
        profile::location,
        message{}.add(location::id, id).add(location::mapping_id, 1).add(location::line, line));
    return id;
  }

  block_paths paths_;
  message out_;
  absl::flat_hash_map<std::string, std::size_t> texts_;
  std::vector<std::vector<tally>> columns_;
  std::vector<bool> is_written_ = std::vector<bool>(paths_.frame_count());
};

}  // namespace

void write_pprof(loaded_log const& log, output_file& file) {
  write_gzipped(profile_writer{log}.bytes(), file);
}

}  // namespace millpond::command
