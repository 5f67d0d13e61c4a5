#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <functional>
#include <string_view>

namespace millpond {

/// What a report is about.
enum class report_kind {
  bad_free,        ///< A free that matches no live block and size. It was ignored.
  leak,            ///< Memory still allocated where none should be.
  corruption,      ///< A write outside a block, or after its free.
  failed_write,    ///< A log could not be written.
  failed_call,     ///< CUDA or a callback failed where nothing may throw.
  unused_setting,  ///< An environment variable had no effect. Sent at exit.
};

/// A fault found where nothing may throw. `message` lasts for the handler's call.
struct report {
  report_kind kind;          ///< For a handler to filter on.
  std::string_view message;  ///< For people. It may have several lines.
};

/// Called on the thread that found the fault, with no lock held. What it throws is dropped.
using report_handler = std::function<void(report const&)>;

/// Returns the handler before. An empty handler stands for the default, which logs to stderr.
report_handler set_report_handler(report_handler handler);

/// Calls the handler: how a resource of your own reports a fault.
void send_report(report const& fault) noexcept;

}  // namespace millpond

#endif
