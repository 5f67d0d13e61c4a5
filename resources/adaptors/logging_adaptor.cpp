#include "core/description/layer_registry.hpp"
#include "driver/driver.hpp"
#include "log/writer/destination.hpp"
#include "log/writer/log_writer.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/core/quoting.hpp>
#include <millpond/driver/device.hpp>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <atomic>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

std::atomic<std::uint64_t> last_serial{0};

logged_stream identify(stream_ref stream) noexcept {
  address const handle = address_of(stream.get());
  if (stream.known() != nullptr) return {handle, stream.known()->id};
  if (stream.is_none()) return {0, logged_stream::synchronous};
  return {handle, stream.is_default() ? 0 : active_driver().id_unless_capturing(stream.get())};
}

class logger final : public logging_layer {
 public:
  logger(layer_share below, log_writer::target where, logging_options options)
      : logging_layer{std::move(below)},
        target_{std::move(where)},
        options_{options},
        context_{++last_serial, device() != any_device ? std::optional{device()} : std::nullopt,
                 upstream().describe()} {
    if (target_.stream == nullptr) target_.device = device();
    std::vector<log_writer const*> writers_below;
    collect_writers(upstream(), writers_below);
    writer_ = log_writer::open(target_, writers_below);
  }
  ~logger() override { flush(); }

  // An allocation is logged after it is made and a free before, so that in the log an address is
  // always freed before it is used again.

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    void* block = nullptr;
    try {
      block = upstream().allocate(stream, bytes, alignment);
    } catch (out_of_memory& error) {
      log_failure(stream, bytes, alignment, error.facts());
      error.set_stack(describe());
      throw;
    } catch (...) {
      log_failure(stream, bytes, alignment, {});
      throw;
    }
    log(call_kind::allocate, stream, block, bytes, alignment, context_);
    return block;
  }

  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    log(call_kind::free, stream, block, bytes, alignment, context_);
    upstream().deallocate(stream, block, bytes, alignment);
  }

  void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
             std::size_t alignment) override {
    log(call_kind::grow_begins, stream, block, bytes, alignment, context_);
    void* grown = nullptr;
    absl::Cleanup const settle = [&] {
      log(grown != nullptr ? call_kind::grow_moved : call_kind::grow_declined, stream, block, bytes,
          alignment, context_);
      if (grown != nullptr) log(call_kind::allocate, stream, grown, new_bytes, alignment, context_);
    };
    grown = upstream().grow(stream, block, bytes, new_bytes, alignment);
    return grown;
  }

  void record_use(void* block, stream_ref stream) override {
    upstream().record_use(block, stream);
    if (!stream.is_none()) log(call_kind::record_use, stream, block, 0, 1, context_);
  }

  [[nodiscard]] std::string name() const override {
    return absl::StrCat("logging(",
                        target_.stream != nullptr ? "<stream>" : quote_if_needed(target_.pattern),
                        options_.auto_flush ? ", auto_flush)" : ")");
  }

  void flush() noexcept override { writer_->flush(); }
  void stop() noexcept override {
    flush();
    context_.is_muted = true;
    flush();  // what other threads wrote meanwhile
  }
  [[nodiscard]] std::string file() const override { return writer_->file().string(); }

 private:
  static void collect_writers(layer const& stack, std::vector<log_writer const*>& found) {
    if (auto const* const other = dynamic_cast<logger const*>(&stack))
      found.push_back(other->writer_.get());
    for (layer const* const below : stack.upstreams()) collect_writers(*below, found);
  }

  void log(call_kind kind, stream_ref stream, void* block, std::size_t bytes, std::size_t alignment,
           call_context const& context) noexcept {
    // A free's alignment has not been checked.
    auto const alignment_log2 =
        static_cast<std::uint8_t>(std::countr_zero(alignment | max_alignment));
    logged_call call{0,    address_of(block), bytes, identify(stream), current_label(), &context, 0,
                     kind, alignment_log2};
    writer_->add(call);
    if (options_.auto_flush) flush();
  }

  void log_failure(stream_ref stream, std::size_t bytes, std::size_t alignment,
                   shortage const& facts) noexcept {
    call_context failure{0,
                         context_.device,
                         {},
                         {facts.reserved, facts.cap, facts.device_free},
                         context_.is_muted.load()};
    try {
      failure.stack = upstream().describe();
      if (std::size_t const reserved = upstream().usage().reserved; reserved != 0)
        failure.failure.reserved = reserved;
      if (context_.device && provides(memory_access::device, access())) {
        device_memory const memory = available_device_memory(context_.device);
        failure.failure.device_free = facts.device_free.value_or(memory.free);
        failure.failure.device_total = memory.total;
      }
    } catch (std::exception const&) {
      // The row is written with the facts so far, and the first error is the one thrown.
    }
    log(call_kind::failure, stream, nullptr, bytes, alignment, failure);
    flush();
  }

  log_writer::target target_;
  logging_options options_;
  call_context context_;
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
                  {"auto_flush", option_kind::flag, "Write each row before its call returns."}},
      .check =
          [](layer_options const& options) {
            static_cast<void>(expand_log_name(file_of(options), 0));
          },
      .make =
          [](layer_request const& request) {
            return logging_layer::make(request.below, file_of(request),
                                       {.auto_flush = request.flag("auto_flush")});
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
