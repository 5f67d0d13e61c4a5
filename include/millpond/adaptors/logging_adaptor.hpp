#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <iosfwd>
#include <string>

namespace millpond {

/// What a `logging_adaptor` writes, and how.
struct logging_options {
  /// Writes each row with a system call, and flushes a stream after each. Use it to follow a file
  /// as it grows: without it, a file is written through memory, and ends in spaces until a flush.
  bool auto_flush = false;
  /// Records the call stack of each allocation, with names that need no binary to read.
  bool stacks = false;
};

/// The file of a `logging` layer that is given none.
inline constexpr char const* default_log_file = "millpond.{pid}.dev{device}.csv";

namespace detail {

class logging_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  [[nodiscard]] static layer_share make(layer_share upstream, std::string file,
                                        logging_options options);
  [[nodiscard]] static layer_share make(layer_share upstream, std::ostream& stream,
                                        logging_options options);

  virtual void flush() noexcept = 0;
  virtual void stop() noexcept = 0;
  [[nodiscard]] virtual std::string file() const = 0;
};

}  // namespace detail

/// Writes each call as a row of CSV that `millpond replay` and RMM's tools read. A file has each
/// row before its call returns, and keeps it however the process ends. A write that fails goes to
/// the report handler.
template <memory_access Access = memory_access::device>
class logging_adaptor : public resource_handle<Access, detail::logging_layer> {
 public:
  using resource_handle<Access, detail::logging_layer>::resource_handle;

  /// The name may hold {device}, {pid} and {rank}. Throws `std::system_error` if the file cannot
  /// be opened, or holds anything but a log. An earlier run.csv is kept as run.1.csv, unless it is
  /// still being written: then stacks of one device and process share it, and others write beside
  /// it.
  logging_adaptor(basic_resource_ref<Access> upstream, std::string const& file,
                  logging_options options = {})
      : resource_handle<Access, detail::logging_layer>{
            detail::logging_layer::make(upstream.share(), file, options)} {}

  /// Each row goes to `stream` within its call, under a lock. The stream must last until `stop`,
  /// or until the adaptor and all that is built on it are gone.
  logging_adaptor(basic_resource_ref<Access> upstream, std::ostream& stream,
                  logging_options options = {})
      : resource_handle<Access, detail::logging_layer>{
            detail::logging_layer::make(upstream.share(), stream, options)} {}

  /// Flushes a stream, and leaves a file with nothing after its last row.
  void flush() const noexcept { this->state().flush(); }
  /// Flushes, and leaves all later calls out of the log.
  void stop() const noexcept { this->state().stop(); }
  /// The file that is being written. Empty for a stream.
  [[nodiscard]] std::string file() const { return this->state().file(); }
};

template <class Upstream, class Target>
logging_adaptor(Upstream&&, Target&&, logging_options = {}) -> logging_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif
