#include "adaptors/recording_layer.hpp"
#include "core/description/layer_registry.hpp"
#include "log/writer/log_names.hpp"
#include "log/writer/log_writer.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/core/quoting.hpp>

#include <absl/strings/str_cat.h>

#include <memory>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

class logger final : public recording_layer<logging_layer> {
 public:
  logger(layer_share below, log_writer::target where, logging_options options)
      : recording_layer{std::move(below)}, target_{std::move(where)}, options_{options} {
    if (target_.stream == nullptr) target_.device = device();
    std::vector<log_writer const*> writers_below;
    collect_writers(upstream(), writers_below);
    writer_ = log_writer::open(target_, writers_below);
    if (options_.auto_flush) writer_->stop_mapping();
  }
  ~logger() override { flush(); }

  [[nodiscard]] std::string name() const override {
    return absl::StrCat(
        "logging(", target_.stream != nullptr ? "<stream>" : quote_if_needed(target_.pattern),
        options_.auto_flush ? ", auto_flush" : "", options_.stacks ? ", stacks)" : ")");
  }

  void flush() noexcept override { writer_->flush(); }
  void stop() noexcept override {
    context().is_muted = true;
    flush();  // which also waits for a row that is being written
  }
  [[nodiscard]] std::string file() const override { return writer_->file().string(); }

 private:
  static void collect_writers(layer const& stack, std::vector<log_writer const*>& found) {
    if (auto const* const other = dynamic_cast<logger const*>(&stack))
      found.push_back(other->writer_.get());
    for (layer const* const below : stack.upstreams()) collect_writers(*below, found);
  }

  void record(logged_call const& call, failure_details const* failure) noexcept override {
    writer_->add(call, context(), failure);
    if (options_.auto_flush || failure != nullptr) flush();
  }
  [[nodiscard]] call_stack caller() const noexcept override {
    return options_.stacks ? call_stack::capture() : call_stack{};
  }

  log_writer::target target_;
  logging_options options_;
  std::shared_ptr<log_writer> writer_;
};

std::string file_of(layer_options const& options) {
  return options.text("file").value_or(default_log_file);
}

named_layer const named{[] {
  return layer_entry{
      .name = "logging",
      .summary = "Writes each call to a CSV log that can be replayed.",
      .options = {{"file", option_kind::text,
                   "Its name, which may hold {device}, {pid} and {rank}. Left out: "
                   "millpond.{pid}.dev{device}.csv."},
                  {"auto_flush", option_kind::flag,
                   "Write each row with a system call, so that the file can be followed."},
                  {"stacks", option_kind::flag, "Record the call stack of each allocation."}},
      .check =
          [](layer_options const& options) {
            static_cast<void>(expand_log_name(file_of(options), 0));
          },
      .make =
          [](layer_request const& request) {
            return logging_layer::make(
                request.below, file_of(request),
                {.auto_flush = request.flag("auto_flush"), .stacks = request.flag("stacks")});
          }};
}};

}  // namespace

layer_share logging_layer::make(layer_share upstream, std::string file, logging_options options) {
  return layer_share::make<logger>(std::move(upstream), log_writer::target{std::move(file)},
                                   options);
}

layer_share logging_layer::make(layer_share upstream, std::ostream& stream,
                                logging_options options) {
  return layer_share::make<logger>(std::move(upstream), log_writer::target{.stream = &stream},
                                   options);
}

}  // namespace millpond::detail
